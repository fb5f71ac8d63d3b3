include(GNUInstallDirs)

install(TARGETS bramble)
