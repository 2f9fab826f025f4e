# Plain, slow, obviously right versions of the operations, for tests and benchmarks.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(tilewright_reference STATIC ${sources})
target_include_directories(tilewright_reference PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tilewright_reference PUBLIC tilewright_internal)
