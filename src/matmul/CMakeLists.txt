target_sources(tilewright_objects PRIVATE matmul.cpp method.cpp packed_matrix.cpp problem.cpp schedule.cpp)
