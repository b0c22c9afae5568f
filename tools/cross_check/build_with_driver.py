"""Has the first OpenCL device build programs, and names each before the driver prints its code.

It runs in an emulator that has nothing but Python's own library.

    python build_with_driver.py OPTIONS PROGRAM.cl...
"""

import sys
from ctypes import CDLL, byref, c_char_p, c_size_t, c_uint64, c_void_p, create_string_buffer
from pathlib import Path

ALL_DEVICES = 0xFFFFFFFF
BUILD_LOG = 0x1183


def main() -> None:
    opencl = CDLL("libOpenCL.so.1")
    opencl.clCreateContext.restype = opencl.clCreateProgramWithSource.restype = c_void_p
    platform, device = c_void_p(), c_void_p()
    opencl.clGetPlatformIDs(1, byref(platform), None)
    if opencl.clGetDeviceIDs(platform, c_uint64(ALL_DEVICES), 1, byref(device), None) != 0:
        sys.exit("the driver offers no device")
    context = c_void_p(opencl.clCreateContext(None, 1, byref(device), None, None, None))
    for path in sys.argv[2:]:
        print(f"\nPROGRAM {path}", flush=True)
        source = c_char_p(Path(path).read_bytes())
        program = c_void_p(opencl.clCreateProgramWithSource(context, 1, byref(source), None, None))
        if opencl.clBuildProgram(program, 1, byref(device), sys.argv[1].encode(), None, None) != 0:
            log = create_string_buffer(1 << 20)
            size = c_size_t(len(log))
            opencl.clGetProgramBuildInfo(program, device, BUILD_LOG, size, log, None)
            sys.exit(log.value.decode())
        CDLL(None).fflush(None)


if __name__ == "__main__":
    main()
