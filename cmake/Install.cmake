# Installs the library, its headers, the command, and files for find_package and pkg-config.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tilewright)
install(TARGETS tilewright EXPORT tilewright)
install(DIRECTORY include/tilewright TYPE INCLUDE)
install(EXPORT tilewright NAMESPACE tilewright:: FILE tilewright-targets.cmake
        DESTINATION ${package_dir})
install(FILES cmake/tilewright-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(tilewright-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/tilewright-config-version.cmake DESTINATION ${package_dir})

# Relative to the .pc file, so that `cmake --install --prefix` and moved trees work.
file(RELATIVE_PATH pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(cmake/tilewright.pc.in tilewright.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tilewright.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES LICENSE TYPE DOC)

if(TILEWRIGHT_CLI)
  install(TARGETS tilewright_cli)
endif()

if(TILEWRIGHT_MPI)
  install(TARGETS tilewright_mpi EXPORT tilewright_mpi)
  install(EXPORT tilewright_mpi NAMESPACE tilewright:: FILE tilewright-mpi-targets.cmake
          DESTINATION ${package_dir})
  if(TILEWRIGHT_CLI)
    install(TARGETS tilewright_mpi_cli)
  endif()
endif()

# `cpack` writes the same files as an archive, and `cpack -G DEB` as a Debian package.
if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SYSTEM_NAME ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_CONTACT "The Tilewright developers")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
      "Matmul, attention, convolution, FFT and big-integer products for C and C++.")
  include(CPack)
endif()
