find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB bindings CONFIGURE_DEPENDS bindings/*.cpp)
nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS ${bindings})
target_link_libraries(_core PRIVATE tilewright_internal Python::NumPy ${CMAKE_DL_LIBS})
tilewright_keep_loaded(_core)
tilewright_export_only(_core python/exports.map)
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD_BATCH_SIZE 0)

# The module beside links to the Python sources, so that PYTHONPATH=<build>/python imports it.
set(package ${PROJECT_BINARY_DIR}/python/tilewright)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package}
                      UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION tilewright)
else()
  file(MAKE_DIRECTORY ${package})
  file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tilewright tilewright/*)
  foreach(entry IN LISTS entries)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tilewright/${entry} ${package}/${entry} SYMBOLIC)
  endforeach()
  # torch.compile finds its backends through installed entry points.
  set(record ${PROJECT_BINARY_DIR}/python/tilewright-${PROJECT_VERSION}.dist-info)
  file(WRITE ${record}/METADATA "Name: tilewright\nVersion: ${PROJECT_VERSION}\n")
  file(WRITE ${record}/entry_points.txt
       "[torch_dynamo_backends]\ntilewright = tilewright.torch._compile:backend\n")
endif()
