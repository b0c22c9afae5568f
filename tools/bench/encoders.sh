#!/usr/bin/env bash
# encoders.sh CLIP: the time, size and quality of VideoWriter's encoder settings, and of two slower ones.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
ffmpeg -v error -i "$1" -frames 45 -r 30 -pix_fmt yuv420p "$work/in.y4m"

measure() {
  local seconds psnr
  seconds=$(ffmpeg -benchmark -y -i "$work/in.y4m" -threads 1 -g 60 "${@:2}" "$work/out.mp4" 2>&1 | grep -oP 'utime=\K[0-9.]+')
  psnr=$(ffmpeg -i "$work/out.mp4" -i "$work/in.y4m" -lavfi psnr -f null - 2>&1 | grep -oP 'average:\K[0-9.]+')
  awk -v name="$1" -v seconds="$seconds" -v bytes="$(stat -c %s "$work/out.mp4")" -v psnr="$psnr" \
    'BEGIN { printf "| %s | %.1f | %.1f | %.1f |\n", name, seconds / 45 * 1000, bytes * 8 / 1.5e6, psnr }'
}

measure "x264, as Ocellus sets it" -c:v libx264 -preset ultrafast -crf 24
measure "MPEG-4, as Ocellus sets it" -c:v mpeg4 -q:v 3
measure "VP9, as Ocellus sets it" -c:v libvpx-vp9 -deadline realtime -cpu-used 8 -lag-in-frames 0 -crf 32 -b:v 0
measure "x264 with CABAC and deblocking" -c:v libx264 -preset ultrafast -crf 24 -coder cabac -deblock 0:0
measure "x264 with the preset \`veryfast\`" -c:v libx264 -preset veryfast
