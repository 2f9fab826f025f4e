target_sources(tilewright_objects PRIVATE
  check.cpp device.cpp emit.cpp emulate.cpp limits.cpp machine.cpp plan.cpp structure.cpp)
