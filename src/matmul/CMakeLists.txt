target_sources(tilewright_objects PRIVATE matmul.cpp packed_matrix.cpp problem.cpp schedule.cpp)
