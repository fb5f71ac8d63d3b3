# Where the install scripts put things, by the rules of GNUInstallDirs.
cmake_policy(VERSION 3.22)

cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX NORMALIZE OUTPUT_VARIABLE prefix)
cmake_path(APPEND prefix "${CMAKE_INSTALL_BINDIR}" OUTPUT_VARIABLE bin_dir)
cmake_path(APPEND prefix "${CMAKE_INSTALL_MANDIR}" man1 OUTPUT_VARIABLE manual_dir)
cmake_path(APPEND prefix "${CMAKE_INSTALL_SYSCONFDIR}" bramble OUTPUT_VARIABLE settings_dir)
string(REGEX REPLACE "^/usr/etc/" "/etc/" settings_dir "${settings_dir}")

# Fills in a template's @names@ at its destination, so that `sudo` leaves no file of root's in the build folder.
function(bramble_install_template template path)
  message(STATUS "Installing: $ENV{DESTDIR}${path}")
  cmake_path(GET path PARENT_PATH folder)
  file(INSTALL DESTINATION "${folder}" TYPE DIRECTORY FILES "")
  configure_file("${template}" "$ENV{DESTDIR}${path}" @ONLY NO_SOURCE_PERMISSIONS)
  set(CMAKE_INSTALL_MANIFEST_FILES ${CMAKE_INSTALL_MANIFEST_FILES} "${path}" PARENT_SCOPE)
endfunction()
