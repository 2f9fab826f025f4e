target_sources(tilewright_objects PRIVATE
  conv.cpp cost_model.cpp depthwise.cpp direct.cpp direct_filters.cpp images.cpp
  lookahead.cpp padding.cpp planar.cpp problem.cpp winograd.cpp winograd_filters.cpp)
tilewright_kernels(kernels/indirect.cpp)
tilewright_kernels(NO_DOT kernels/depthwise.cpp kernels/transforms.cpp)
