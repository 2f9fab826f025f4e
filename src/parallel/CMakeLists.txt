target_sources(tilewright_objects PRIVATE cache_lock.cpp parallel.cpp placement.cpp pool.cpp)
