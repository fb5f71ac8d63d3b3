# `cmake --install` copies both components; `--component program` leaves out the system services.
include(GNUInstallDirs)

install(TARGETS bramble COMPONENT program)
install(FILES packaging/completion.bash RENAME bramble
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions COMPONENT program)

# These scripts run when installing, since only then is the prefix known.
install(CODE "
  set(program [[${CMAKE_CROSSCOMPILING_EMULATOR}]] [[$<TARGET_FILE:bramble>]])
  set(version ${PROJECT_VERSION})
  set(CMAKE_INSTALL_BINDIR [[${CMAKE_INSTALL_BINDIR}]])
  set(CMAKE_INSTALL_MANDIR [[${CMAKE_INSTALL_MANDIR}]])
  set(CMAKE_INSTALL_SYSCONFDIR [[${CMAKE_INSTALL_SYSCONFDIR}]])
  include([[${PROJECT_SOURCE_DIR}/packaging/install_paths.cmake]])
" ALL_COMPONENTS)
install(SCRIPT packaging/install_manual.cmake COMPONENT program)
install(SCRIPT packaging/install_services.cmake COMPONENT services)
