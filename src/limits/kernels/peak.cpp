#include "simd/shuffle.hpp"
