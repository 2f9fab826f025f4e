target_sources(tilewright_objects PRIVATE
  available_memory.cpp cpu.cpp cpu_quota.cpp environment.cpp errors.cpp memory.cpp validate.cpp view.cpp)
