target_sources(tilewright_objects PRIVATE
  cpu.cpp cpu_quota.cpp environment.cpp errors.cpp memory.cpp validate.cpp view.cpp)
