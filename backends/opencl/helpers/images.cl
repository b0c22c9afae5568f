// Four elements at once, through an image over their buffer. `first` is the texel of the tensor's
// start.
#define READ_FLOATS(image, first, offset) read_imagef(image, (int)(first + (uint)(offset) / 4))
#ifdef HAS_HALVES
#define READ_HALVES(image, first, offset) \
  convert_float4(read_imageh(image, (int)(first + (uint)(offset) / 4)))
#else
#define READ_HALVES READ_FLOATS
#endif
