// host XCLBIN [M N K]: runs mmult on a Xilinx card through OpenCL, checks it and times it.
#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <iterator>
#include <stdexcept>

#include "../common/trial.hpp"

namespace {

int side_from(const char* text) {
  char* end = nullptr;
  const long side = std::strtol(text, &end, 10);
  if (*end || side < 1 || side > 16384) throw std::runtime_error("M, N and K must be 1 to 16384");
  return int(side);
}

cl::Device find_card() {
  cl_uint count = 0;
  clGetPlatformIDs(0, nullptr, &count);
  std::vector<cl::Platform> platforms;
  if (count > 0) cl::Platform::get(&platforms);
  for (const cl::Platform& platform : platforms) {
    if (platform.getInfo<CL_PLATFORM_NAME>() != "Xilinx") continue;
    std::vector<cl::Device> devices;
    platform.getDevices(CL_DEVICE_TYPE_ACCELERATOR, &devices);
    if (!devices.empty()) return devices.front();
  }
  throw std::runtime_error("found no Xilinx card; is XRT set up?");
}

void run(const std::string& xclbin, int m, int n, int k) {
  std::ifstream file(xclbin, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + xclbin);
  const std::vector<unsigned char> image(std::istreambuf_iterator<char>(file), {});
  const cl::Device card = find_card();
  const cl::Context context(card);
  const cl::CommandQueue queue(context, card, CL_QUEUE_PROFILING_ENABLE);
  const cl::Program program(context, {card}, cl::Program::Binaries{image});
  cl::Kernel kernel(program, "mmult");

  std::mt19937 random(1);
  const Trial trial(m, n, k, random);
  std::vector<int> c = trial.blank();
  const auto bytes = [](const std::vector<int>& values) { return values.size() * sizeof(int); };
  const cl::Buffer a_buffer(context, CL_MEM_READ_ONLY, bytes(trial.a));
  const cl::Buffer b_buffer(context, CL_MEM_READ_ONLY, bytes(trial.b));
  const cl::Buffer c_buffer(context, CL_MEM_WRITE_ONLY, bytes(c));
  // Arguments come before transfers, since they tell XRT which bank holds each buffer.
  kernel.setArg(0, a_buffer);
  kernel.setArg(1, b_buffer);
  kernel.setArg(2, c_buffer);
  kernel.setArg(3, m);
  kernel.setArg(4, k);
  kernel.setArg(5, n);
  queue.enqueueWriteBuffer(a_buffer, CL_TRUE, 0, bytes(trial.a), trial.a.data());
  queue.enqueueWriteBuffer(b_buffer, CL_TRUE, 0, bytes(trial.b), trial.b.data());
  cl::Event task;
  queue.enqueueNDRangeKernel(kernel, cl::NullRange, {1}, {1}, nullptr, &task);
  queue.enqueueReadBuffer(c_buffer, CL_TRUE, 0, bytes(c), c.data());
  if (c != trial.expected) throw std::runtime_error("the product is wrong");
  const cl_ulong start = task.getProfilingInfo<CL_PROFILING_COMMAND_START>();
  const cl_ulong end = task.getProfilingInfo<CL_PROFILING_COMMAND_END>();
  std::cout << "The product is exact, and took " << (end - start) / 1e3 << " us\n";
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2 && argc != 5) throw std::runtime_error("usage: host XCLBIN [M N K]");
  const auto side = [&](int index) { return argc == 5 ? side_from(argv[index]) : 256; };
  run(argv[1], side(2), side(3), side(4));
} catch (const cl::Error& error) {
  std::cerr << "host: " << error.what() << " failed with " << error.err() << '\n';
  return 1;
} catch (const std::exception& error) {
  std::cerr << "host: " << error.what() << '\n';
  return 1;
}
