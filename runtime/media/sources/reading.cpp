#include "runtime/media/sources/reading.h"

#include <cmath>
#include <numeric>

namespace ocellus::media {

AVRational Reading::rate_or(AVRational own) const {
  if (!options.rate) return own.num > 0 && own.den > 0 ? own : kUsualRate;
  // Exact for thousandths, and for television's rates, such as 30000/1001.
  const int seconds = *options.rate < 1000 ? 1'001'000 : 1001;
  const int frames = static_cast<int>(std::lround(*options.rate * seconds));
  const int common = std::gcd(frames, seconds);
  return {frames / common, seconds / common};
}

void Reading::tell_taps(StreamFacts facts) const {
  facts.every = options.every;
  for (const auto& tap : taps) tap->set_facts(facts);
}

void Reading::put_in_order(size_t ahead, const std::function<std::future<Frame>()>& start) {
  std::deque<std::future<Frame>> under_way;
  std::exception_ptr failure;
  for (bool has_more = true; has_more || !under_way.empty();) {
    while (has_more && under_way.size() < ahead) {
      std::future<Frame> next;
      try {
        next = start();
      } catch (const Error&) {
        failure = std::current_exception();
      }
      has_more = next.valid();
      if (has_more) under_way.push_back(std::move(next));
    }
    if (under_way.empty()) break;
    feed.put(under_way.front().get());
    under_way.pop_front();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace ocellus::media
