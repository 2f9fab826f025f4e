include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
find_library(CSV_LIBRARY csv REQUIRED)
find_library(INIH_LIBRARY inih REQUIRED)

target_sources(tilewright_cli PRIVATE
  config.cpp project.cpp reports.cpp systolic.cpp topology.cpp verify.cpp)
target_link_libraries(tilewright_cli PRIVATE ${CSV_LIBRARY} ${INIH_LIBRARY})
tilewright_embed(tilewright_cli systolic_project ${PROJECT_SOURCE_DIR}/hw/systolic
  Makefile common/shape.hpp common/trial.hpp hls/build.tcl hls/mmult.cpp hls/mmult.hpp
  hls/testbench.cpp hls/tiled_product.hpp host/driver.hpp host/host.cpp rtl/systolic_array.v
  rtl/systolic_cell.v rtl/systolic_delay.v sim/testbench.cpp)
