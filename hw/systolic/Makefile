# make test    lints and simulates the Verilog, and tests both HLS forms (Verilator, a C++ compiler)
# make synth   writes out/resources.json for Xilinx 7-series parts (Yosys)
# make host    builds out/host (OpenCL headers)
# make xo      builds mmult.xo (Vitis HLS)
rtl := rtl/systolic_array.v rtl/systolic_cell.v rtl/systolic_delay.v
headers := $(wildcard common/*.hpp hls/*.hpp host/*.hpp)
compile := $(CXX) -std=c++14 -Wall -Wextra -Wno-unknown-pragmas $(CXXFLAGS)

.PHONY: test lint sim hls synth host xo
test: lint sim hls

lint:
	verilator --lint-only -Wall $(rtl)

sim: out/sim/testbench
	$<

hls: out/mmult_systolic out/mmult_broadcast
	out/mmult_systolic
	out/mmult_broadcast

synth: | out
	yosys -q -p 'synth_xilinx -noiopad -top systolic_array; flatten; tee -q -o out/resources.json stat -json' $(rtl)

host: out/host

xo:
	vitis_hls -f hls/build.tcl

# The runs are short, so optimising would cost more than it saves.
out/sim/testbench: $(rtl) sim/testbench.cpp $(headers) | out
	verilator --cc --exe --build -j 0 --trace --trace-depth 1 --Mdir out/sim -o testbench \
	  -MAKEFLAGS 'OPT_FAST=-O0 OPT_GLOBAL=-O0' $(rtl) $(CURDIR)/sim/testbench.cpp

out/mmult_broadcast: form := -DMMULT_BROADCAST
out/mmult_%: hls/mmult.cpp hls/testbench.cpp $(headers) | out
	$(compile) $(form) hls/mmult.cpp hls/testbench.cpp -o $@

out/host: host/host.cpp $(headers) | out
	$(compile) $< -o $@ -lOpenCL

out:
	mkdir out
