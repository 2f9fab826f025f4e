target_sources(tilewright_objects PRIVATE
  arrays.cpp attention.cpp backward.cpp backward_fused.cpp backward_unfused.cpp forward_rowwise.cpp
  forward_tiled.cpp gradient_sums.cpp problem.cpp score_gradients.cpp scores.cpp selector.cpp)
tilewright_kernels(NO_DOT kernels/attention.cpp)
