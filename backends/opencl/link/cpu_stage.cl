// A stage of a CPU's persistent kernel is always called, and compiled once for all equal layers.
#undef BODY
#define BODY CALLED void NAME(run)(PARAMETERS(restrict), BODY_PLACE)
