#include "c_api/boundary.hpp"

using namespace tilewright;
using namespace tilewright::c_api;

const char* tw_version(void) { return version(); }

tw_status tw_get_isa(const char** name) {
  return guarded("get_isa", [&] { required("get_isa", "name", name) = name_of(active_isa()); });
}

tw_status tw_set_max_isa(const char* name) {
  return guarded("set_max_isa",
                 [&] { set_max_isa(parse_isa(&required("set_max_isa", "name", name))); });
}

tw_status tw_get_num_threads(int* threads) {
  return guarded("get_num_threads",
                 [&] { required("get_num_threads", "threads", threads) = get_num_threads(); });
}

tw_status tw_set_num_threads(int threads) {
  return guarded("set_num_threads", [&] { set_num_threads(threads); });
}

void tw_release_scratch(void) { release_scratch(); }
