#include "mpi/communicator.hpp"

#include "tilewright/error.hpp"

namespace tilewright::mpi {
namespace {

void check(int status) {
  if (status == MPI_SUCCESS) return;
  char text[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  MPI_Error_string(status, text, &length);
  throw std::runtime_error(text);
}

bool is_running() {
  int started = 0, ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return started != 0 && ended == 0;
}

}  // namespace

void check_communicator(MPI_Comm comm) {
  if (!is_running()) throw Error(ErrorCode::invalid_value, "mpi: MPI is not initialised");
  int joins_two_groups = 0;
  if (comm != MPI_COMM_NULL) check(MPI_Comm_test_inter(comm, &joins_two_groups));
  if (comm == MPI_COMM_NULL || joins_two_groups != 0) {
    throw Error(ErrorCode::invalid_value, "mpi: the communicator is null or an intercommunicator");
  }
}

Communicator::Communicator(MPI_Comm comm) {
  check_communicator(comm);
  check(MPI_Comm_rank(comm, &rank_));
  check(MPI_Comm_size(comm, &ranks_));
  check(MPI_Comm_dup(comm, &comm_));
}

// A plan in main() outlives MPI_Finalize, which has then freed the copy.
Communicator::~Communicator() {
  if (is_running()) MPI_Comm_free(&comm_);
}

void Communicator::take_largest(std::span<Index> values) {
  check(MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_INT64_T,
                      MPI_MAX, comm_));
}

Index Communicator::sum_on_this_machine(Index value) {
  MPI_Comm machine = MPI_COMM_NULL;
  check(MPI_Comm_split_type(comm_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine));
  check(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, MPI_SUM, machine));
  check(MPI_Comm_free(&machine));
  return value;
}

void Communicator::broadcast(void* data, int bytes, int root) {
  check(MPI_Bcast(data, bytes, MPI_BYTE, root, comm_));
}

void Communicator::send(const void* data, int bytes, int peer, int channel) {
  check(MPI_Isend(data, bytes, MPI_BYTE, peer, channel, comm_, &requests_[channel].emplace_back()));
}

void Communicator::receive(void* data, int bytes, int peer, int channel) {
  check(MPI_Irecv(data, bytes, MPI_BYTE, peer, channel, comm_, &requests_[channel].emplace_back()));
}

void Communicator::wait(int channel) {
  std::vector<MPI_Request>& requests = requests_[channel];
  check(MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE));
  requests.clear();
}

}  // namespace tilewright::mpi
