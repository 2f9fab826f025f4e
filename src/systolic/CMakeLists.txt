target_sources(tilewright_objects PRIVATE model.cpp simulator.cpp)
