cmake_minimum_required(VERSION 3.22)
project(tilewright VERSION 0.1.0 DESCRIPTION "Fast compute kernels for CPUs" LANGUAGES C CXX)

option(TILEWRIGHT_CLI "Build the tilewright command" OFF)
option(TILEWRIGHT_PYTHON "Build the Python module" OFF)
option(TILEWRIGHT_TESTS "Build the tests and examples" OFF)
option(TILEWRIGHT_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/Compiler.cmake)
include(cmake/Kernels.cmake)
include(cmake/Modules.cmake)

# The sources compile once. The command, the tests and the Python module link the objects
# statically; users link the shared library, which exports the public API alone.
add_library(tilewright_objects OBJECT)
target_include_directories(tilewright_objects PUBLIC include src)
target_compile_definitions(tilewright_objects PRIVATE TW_VERSION="${PROJECT_VERSION}")
tilewright_add_modules(src)

find_package(Threads REQUIRED)
add_library(tilewright_internal STATIC ${TILEWRIGHT_OBJECTS})
target_include_directories(tilewright_internal PUBLIC include src)
target_link_libraries(tilewright_internal PUBLIC Threads::Threads)

add_library(tilewright SHARED ${TILEWRIGHT_OBJECTS})
add_library(tilewright::tilewright ALIAS tilewright)
target_include_directories(tilewright PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(tilewright INTERFACE cxx_std_20)
target_link_libraries(tilewright PRIVATE Threads::Threads)
set_target_properties(tilewright PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
tilewright_keep_loaded(tilewright)

if(TILEWRIGHT_CLI OR TILEWRIGHT_TESTS)
  add_subdirectory(reference)
endif()
if(TILEWRIGHT_CLI)
  add_subdirectory(cli)
endif()
if(TILEWRIGHT_PYTHON)
  add_subdirectory(python)
endif()
if(TILEWRIGHT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(NOT SKBUILD)
  include(cmake/Install.cmake)
endif()
