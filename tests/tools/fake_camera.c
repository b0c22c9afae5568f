// Preloaded, it stands in for the V4L2 camera /dev/video250. Its frames are the file "frame.yuyv" of
// 64x48 at 10 a second, or "frame.jpg" at any size and rate. It is unplugged while "unplugged" exists.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { kBuffers = 16, kBufferBytes = 1 << 16 };

static int camera = -1;
static struct v4l2_pix_format format = {.width = 64, .height = 48};
static struct v4l2_fract interval = {1, 10};
static unsigned frames;
static double due;

static int fail(int reason) {
  errno = reason;
  return -1;
}

int open64(const char* path, int flags, ...) {
  va_list more;
  va_start(more, flags);
  const int mode = (flags & (O_CREAT | O_TMPFILE)) != 0 ? va_arg(more, int) : 0;
  va_end(more);
  if (strcmp(path, "/dev/video250") != 0) return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
  if (access("unplugged", F_OK) == 0) return fail(ENOENT);
  camera = memfd_create("camera", 0);
  return ftruncate(camera, kBuffers * kBufferBytes) == 0 ? camera : -1;
}

static int give_frame(struct v4l2_buffer* buffer) {
  static char pixels[kBufferBytes];
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  if (access("unplugged", F_OK) == 0) return fail(ENODEV);
  if (now.tv_sec + now.tv_nsec * 1e-9 < due) return fail(EAGAIN);
  due = now.tv_sec + now.tv_nsec * 1e-9 + (double)interval.numerator / interval.denominator;
  const int file = open64(format.pixelformat == V4L2_PIX_FMT_YUYV ? "frame.yuyv" : "frame.jpg", 0);
  buffer->index = frames++ % kBuffers;
  buffer->bytesused = read(file, pixels, sizeof pixels);
  buffer->timestamp = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
  close(file);
  return pwrite(camera, pixels, buffer->bytesused, buffer->index * kBufferBytes) > 0 ? 0 : -1;
}

int ioctl(int file, unsigned long request, ...) {
  va_list more;
  va_start(more, request);
  void* data = va_arg(more, void*);
  va_end(more);
  if (file != camera) return syscall(SYS_ioctl, file, request, data);
  struct v4l2_pix_format* asked = &((struct v4l2_format*)data)->fmt.pix;
  struct v4l2_captureparm* timing = &((struct v4l2_streamparm*)data)->parm.capture;
  struct v4l2_buffer* buffer = data;
  switch ((unsigned)request) {
    case VIDIOC_QUERYCAP:
      ((struct v4l2_capability*)data)->capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING;
      return 0;
    case VIDIOC_S_FMT:
      format = (struct v4l2_pix_format){64, 48, V4L2_PIX_FMT_YUYV, V4L2_FIELD_NONE};
      if (asked->pixelformat == V4L2_PIX_FMT_MJPEG) format = *asked;
      // fall through
    case VIDIOC_G_FMT: *asked = format; return 0;
    case VIDIOC_S_PARM:
      if (format.pixelformat == V4L2_PIX_FMT_MJPEG) interval = timing->timeperframe;
      // fall through
    case VIDIOC_G_PARM:
      *timing = (struct v4l2_captureparm){V4L2_CAP_TIMEPERFRAME, 0, interval};
      return 0;
    case VIDIOC_REQBUFS: ((struct v4l2_requestbuffers*)data)->count = kBuffers; return 0;
    case VIDIOC_QUERYBUF:
      buffer->length = kBufferBytes;
      buffer->m.offset = buffer->index * kBufferBytes;
      return 0;
    case VIDIOC_DQBUF: return give_frame(buffer);
    case VIDIOC_G_INPUT: *(int*)data = 0; return 0;
    case VIDIOC_ENUMINPUT:
    case VIDIOC_QBUF:
    case VIDIOC_STREAMON:
    case VIDIOC_STREAMOFF: return 0;
    default: return fail(ENOTTY);
  }
}
