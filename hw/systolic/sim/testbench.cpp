// testbench [SEED COUNT [M N K]...]: runs products through the Verilog, with and without stalls,
// and through both HLS forms, and checks values and the stream protocol.
//
// If the environment names them, it writes the waves of the first product to VCD, and to RECORD
// "M N K cycles last_multiply" and the elements of A, B and C for each run without stalls.
#include <verilated_vcd_c.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iostream>
#include <stdexcept>

#include "../common/trial.hpp"
#include "../hls/tiled_product.hpp"
#include "../host/driver.hpp"
#include "Vsystolic_array.h"

namespace {

void require(bool condition, const Trial& trial, const std::string& fault) {
  if (condition) return;
  throw std::runtime_error(fault + " for M=" + std::to_string(trial.m) +
                           " N=" + std::to_string(trial.n) + " K=" + std::to_string(trial.k));
}

struct Run {
  std::vector<int> c;
  std::int64_t cycles = 0, last_multiply = 0;
};

class Bench {
 public:
  Bench(VerilatedContext& context, const char* vcd) : array_(&context) {
    if (vcd) {
      array_.trace(&waves_, 99);
      waves_.open(vcd);
    }
    array_.aresetn = array_.s_axis_tvalid = 0;
    settle();
    tick();
    array_.aresetn = 1;
  }

  void end_waves() { waves_.close(); }

  // The sender and the receiver each pause in the given percentage of cycles. Verilator's ports
  // are little-endian words, so lanes are copied as bytes.
  Run multiply(const Trial& trial, unsigned send_pauses, unsigned receive_pauses) {
    Run run{trial.blank()};
    Driver<Operand, kRows, kCols> driver(trial.a.data(), trial.b.data(), run.c.data(), trial.m,
                                         trial.n, trial.k);
    std::int64_t sent = 0, received = 0, idle = 0;
    bool offering = false, refused = false;
    std::int32_t sums[kCols], refused_sums[kCols];
    while (received < driver.output_beats()) {
      if (!offering) {
        offering = sent < driver.input_beats() && random_() % 100 >= send_pauses;
        // Between beats the port carries rubbish, which the array must ignore.
        auto beat = driver.input(offering ? sent : random_() % driver.input_beats());
        std::memcpy(static_cast<void*>(&array_.s_axis_tdata), beat.lanes, sizeof beat.lanes);
        array_.s_axis_tlast = beat.last;
      }
      array_.s_axis_tvalid = offering;
      array_.m_axis_tready = random_() % 100 >= receive_pauses;
      settle();
      ++run.cycles;
      if (array_.last_multiply) run.last_multiply = run.cycles;
      if (offering && array_.s_axis_tready) ++sent, offering = false, idle = 0;

      std::memcpy(sums, &array_.m_axis_tdata, sizeof sums);
      require(!refused || (array_.m_axis_tvalid && !std::memcmp(sums, refused_sums, sizeof sums)),
              trial, "an output beat changed before it was taken");
      refused = array_.m_axis_tvalid && !array_.m_axis_tready;
      std::memcpy(refused_sums, sums, sizeof sums);
      if (array_.m_axis_tvalid) {
        require(array_.m_axis_tlast == (received % kRows == kRows - 1), trial, "TLAST is wrong");
        if (!refused) driver.store_output(received++, sums), idle = 0;
      }
      require(++idle < 10000, trial, "the array hangs");
      tick();
    }
    require(run.c == trial.expected, trial, "the Verilog's product is wrong");
    return run;
  }

 private:
  void drive_clock(bool level) {
    array_.aclk = level;
    array_.eval();
    if (waves_.isOpen()) waves_.dump(time_++);
  }
  void settle() { drive_clock(false); }
  void tick() { drive_clock(true); }

  Vsystolic_array array_;
  VerilatedVcdC waves_;
  std::uint64_t time_ = 0;
  std::mt19937 random_;
};

template <class Grid>
void check_hls(const Trial& trial, const std::string& form) {
  std::vector<int> c = trial.blank();
  tiled_product<Grid>(trial.a.data(), trial.b.data(), c.data(), trial.m, trial.k, trial.n);
  require(c == trial.expected, trial, "the " + form + " HLS product is wrong");
}

}  // namespace

int main(int argc, char** argv) try {
  std::mt19937 random(argc > 1 ? std::stoul(argv[1]) : 1);
  std::vector<Trial> trials;
  for (int i = 3; i + 2 < argc; i += 3) {
    trials.emplace_back(std::stoi(argv[i]), std::stoi(argv[i + 1]), std::stoi(argv[i + 2]), random);
  }
  for (Trial& trial : make_trials(argc > 2 ? std::stoi(argv[2]) : 32, random)) {
    trials.push_back(std::move(trial));
  }

  VerilatedContext context;
  context.randReset(2);  // Registers start as rubbish, so that a missing reset shows.
  context.traceEverOn(true);
  Bench bench(context, std::getenv("VCD"));
  std::ofstream record;
  if (const char* path = std::getenv("RECORD")) record.open(path);
  for (const Trial& trial : trials) {
    const Run run = bench.multiply(trial, 0, 0);
    bench.end_waves();
    bench.multiply(trial, random() % 60, 10 + random() % 80);
    check_hls<SystolicGrid>(trial, "systolic");
    check_hls<BroadcastGrid>(trial, "broadcast");
    record << trial.m << ' ' << trial.n << ' ' << trial.k << ' ' << run.cycles << ' '
           << run.last_multiply << '\n';
    for (const std::vector<int>* matrix : {&trial.a, &trial.b, &run.c}) {
      for (int value : *matrix) record << value << ' ';
      record << '\n';
    }
  }
  std::cout << "systolic_array: " << trials.size() << " products are exact\n";
} catch (const std::exception& error) {
  std::cerr << "testbench: " << error.what() << '\n';
  return 1;
}
