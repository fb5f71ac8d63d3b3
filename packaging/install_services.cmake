# Installs the systemd units, their user and their settings.

set(roles root worker)
set(commands serve worker)
foreach(role command IN ZIP_LISTS roles commands)
  bramble_install_template("${CMAKE_CURRENT_LIST_DIR}/systemd/bramble.service.in"
    "${prefix}/lib/systemd/system/bramble-${role}.service")
  if(EXISTS "$ENV{DESTDIR}${settings_dir}/${role}.toml")
    message(STATUS "Keeping: $ENV{DESTDIR}${settings_dir}/${role}.toml")
  else()
    file(INSTALL "${CMAKE_CURRENT_LIST_DIR}/../config/${role}.toml" DESTINATION "${settings_dir}")
  endif()
endforeach()
file(INSTALL "${CMAKE_CURRENT_LIST_DIR}/systemd/bramble.conf" DESTINATION "${prefix}/lib/sysusers.d")
