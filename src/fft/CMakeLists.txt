file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(tilewright_objects PRIVATE ${sources})
tilewright_kernels(NO_DOT kernels/passes.cpp kernels/panels.cpp kernels/squares.cpp)
