/* Chains three convolutions through FALCON's interface, with the images merged four at a time.
 *
 *   cc falcon_layers.c $(pkg-config --cflags --libs tilewright) -o falcon_layers
 */
#include <stdio.h>
#include <stdlib.h>
#include <tilewright/falcon.h>

enum { kBatch = 8, kMerge = 4, kSide = 31, kLayers = 3 };
static const int kChannels[kLayers + 1] = {3, 32, 64, 16};

static float* filled(size_t count, float value) {
  float* values = malloc(count * sizeof *values);
  if (values == NULL) {
    perror("falcon_layers");
    exit(EXIT_FAILURE);
  }
  for (size_t i = 0; i < count; ++i) values[i] = value;
  return values;
}

/* Where a channel of an image starts in [N/M][C][M][side][side]. */
static size_t plane(int image, int channel, int channels, int side) {
  return ((size_t)(image / kMerge * channels + channel) * kMerge + image % kMerge) * side * side;
}

int main(void) {
  falcon_init_lib();

  /* Image n is a ramp from left to right that starts at n. */
  int side = kSide;
  float* images = filled(plane(kBatch, 0, kChannels[0], side), 0);
  for (int n = 0; n < kBatch; ++n) {
    for (int c = 0; c < kChannels[0]; ++c) {
      float* pixels = images + plane(n, c, kChannels[0], side);
      for (int i = 0; i < side * side; ++i) pixels[i] = (float)(n + i % side);
    }
  }

  /* Each layer averages 3x3 pixels, and its output is the next one's input as it is. */
  for (int layer = 0; layer < kLayers; ++layer, side -= 2) {
    const int in = kChannels[layer], out = kChannels[layer + 1];
    float* filters = filled((size_t)out * in * 9, 1.0f / (float)(in * 9));
    float* result = filled(plane(kBatch, 0, out, side - 2), 0);
    fal_conv(kMerge, images, side, in, filters, out, kBatch, result);
    free(filters);
    free(images);
    images = result;
  }

  /* Averaging keeps a ramp, and each layer crops one column from its start. */
  int wrong = 0;
  for (int n = 0; n < kBatch; ++n) {
    const float first = images[plane(n, 0, kChannels[kLayers], side)];
    const float error = first - (float)(n + kLayers);
    printf("image %d starts at %.2f\n", n, first);
    wrong += !(error > -0.01f && error < 0.01f);
  }
  free(images);
  falcon_free_lib();
  return wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
