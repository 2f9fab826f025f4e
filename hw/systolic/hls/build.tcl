# vitis_hls -f hls/build.tcl, from the project's root: simulates and synthesises mmult, and writes
# mmult.xo. The environment may set FORM (systolic or broadcast), PART and CLOCK_NS.
proc setting {name fallback} {
  if {[info exists ::env($name)]} { return $::env($name) }
  return $fallback
}

set form [setting FORM systolic]
switch -- $form {
  systolic { set flags "-std=c++14" }
  broadcast { set flags "-std=c++14 -DMMULT_BROADCAST" }
  default { error "FORM is $form, and must be systolic or broadcast" }
}

open_project -reset vitis_$form
set_top mmult
add_files hls/mmult.cpp -cflags $flags
add_files -tb hls/testbench.cpp -cflags $flags
open_solution -reset solution -flow_target vitis
set_part [setting PART xcu250-figd2104-2L-e]
create_clock -period [setting CLOCK_NS 3.33]
csim_design
csynth_design
export_design -format xo -output mmult.xo
exit
