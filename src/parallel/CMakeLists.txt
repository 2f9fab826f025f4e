target_sources(tilewright_objects PRIVATE parallel.cpp pool.cpp)
