include(CMakePackageConfigHelpers)

install(TARGETS truewatt_program)
install(TARGETS truewatt EXPORT truewatt)
install(DIRECTORY include/truewatt TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/truewatt)
install(EXPORT truewatt NAMESPACE truewatt:: FILE truewattConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(truewattConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/truewattConfigVersion.cmake DESTINATION ${package_folder})

# Relative to the file itself, so that the prefix can be chosen at install time.
file(RELATIVE_PATH TRUEWATT_PC_TO_PREFIX /prefix/${CMAKE_INSTALL_LIBDIR}/pkgconfig /prefix)
configure_file(cmake/truewatt.pc.in truewatt.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/truewatt.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
