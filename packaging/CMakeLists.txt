# A conda compiler points every program at its own environment, which a wheel must not depend on.
foreach(program stridefuzz fuzz_programs libguard_pages.so)
  install(CODE "file(RPATH_REMOVE FILE \"\${CMAKE_INSTALL_PREFIX}/bin/${program}\")" COMPONENT tool)
endforeach()
