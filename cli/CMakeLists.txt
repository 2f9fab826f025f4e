find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

# Each subcommand's folder adds its sources to this target. They compile as one unoptimised unit,
# because CLI11 and nlohmann-json take long to compile and the real work is in libraries.
add_executable(tilewright_cli files.cpp main.cpp)
set_target_properties(tilewright_cli PROPERTIES OUTPUT_NAME tilewright UNITY_BUILD ON
                      UNITY_BUILD_BATCH_SIZE 0 RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_options(tilewright_cli PRIVATE -O0)
target_link_libraries(tilewright_cli PRIVATE
  tilewright_reference CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
tilewright_add_modules(.)
