include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

target_sources(tilewright_cli PRIVATE design_json.cpp diagram.cpp npu.cpp)
tilewright_embed(tilewright_cli npu_sources ${PROJECT_SOURCE_DIR}/hw/npu host.cpp kernel.cpp)
