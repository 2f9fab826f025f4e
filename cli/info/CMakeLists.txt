target_sources(tilewright_cli PRIVATE info.cpp)
