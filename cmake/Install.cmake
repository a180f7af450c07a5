include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/nybble)

install(DIRECTORY include/nybble TYPE INCLUDE)
install(TARGETS nybble EXPORT nybble)
install(EXPORT nybble NAMESPACE nybble:: FILE nybbleTargets.cmake DESTINATION ${package_folder})
if(NYBBLE_BUILD_LM)
  install(TARGETS nybble_cli)
  install(TARGETS nybble_lm EXPORT nybble_lm)
  install(EXPORT nybble_lm NAMESPACE nybble:: FILE nybbleLmTargets.cmake
          DESTINATION ${package_folder})
endif()

write_basic_package_version_file(nybbleConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/nybbleConfig.cmake ${PROJECT_BINARY_DIR}/nybbleConfigVersion.cmake
        DESTINATION ${package_folder})
