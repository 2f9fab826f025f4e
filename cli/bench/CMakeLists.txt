file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(tilewright_cli PRIVATE ${sources})
