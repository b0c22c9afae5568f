// The library's entry points, and the factory that ONNX Runtime makes providers with.
#include <ocellus/version.h>

#include "runtime/bindings/onnxruntime/provider.h"

namespace ocellus::provider {
namespace {

struct Factory : OrtEpFactory {
  Host host;
};

/// ONNX Runtime finds GPUs on the PCI bus, and so misses many. The provider is therefore offered
/// with the CPU, which is always there, and its options choose the OpenCL device.
OrtStatus* offer_devices(OrtEpFactory* factory, const OrtHardwareDevice* const* hardware,
                         size_t count, OrtEpDevice** offers, size_t room,
                         size_t* offered) noexcept {
  *offered = 0;
  for (const OrtHardwareDevice* device : std::span(hardware, count)) {
    if (room == 0 || Ort::GetApi().HardwareDevice_Type(device) != OrtHardwareDeviceType_CPU)
      continue;
    *offered = 1;
    return Ort::GetEpApi().CreateEpDevice(factory, device, nullptr, nullptr, offers);
  }
  return nullptr;
}

Factory make_factory(Host host) {
  Factory factory{{.ort_version_supported = kApiVersion}, host};
  factory.GetName = [](const OrtEpFactory*) noexcept { return kProviderName; };
  factory.GetVendor = [](const OrtEpFactory*) noexcept { return "Ocellus"; };
  factory.GetVendorId = [](const OrtEpFactory*) noexcept { return std::uint32_t{0}; };
  factory.GetVersion = [](const OrtEpFactory*) noexcept { return version().data(); };
  factory.GetSupportedDevices = offer_devices;
  factory.CreateEp = [](OrtEpFactory* self, const OrtHardwareDevice* const*,
                        const OrtKeyValuePairs* const*, size_t, const OrtSessionOptions* options,
                        const OrtLogger* logger, OrtEp** made) noexcept {
    return as_status([&] {
      *made = new Provider(read_options(*options), static_cast<Factory*>(self)->host, *logger);
    });
  };
  factory.ReleaseEp = [](OrtEpFactory*, OrtEp* made) noexcept {
    delete static_cast<Provider*>(made);
  };
  // ONNX Runtime's tensors stay in its own host memory.
  factory.CreateDataTransfer = [](OrtEpFactory*,
                                  OrtDataTransferImpl** made) noexcept -> OrtStatus* {
    *made = nullptr;
    return nullptr;
  };
  factory.IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  return factory;
}

}  // namespace

extern "C" {

OrtStatus* CreateEpFactories(const char* /*registered_name*/, const OrtApiBase* base,
                             const OrtLogger* /*logger*/, OrtEpFactory** factories, size_t room,
                             size_t* count) {
  const OrtApi* api = base->GetApi(kApiVersion);
  if (api == nullptr)
    return base->GetApi(1)->CreateStatus(ORT_FAIL, "Ocellus needs ONNX Runtime 1.23 or later");
  Ort::InitApi(api);
  return as_status([&] {
    if (room == 0) fail(ErrorCode::InvalidInput, "there is no room for a factory");
    const std::string release = base->GetVersionString();
    factories[0] = new Factory(make_factory({std::stoi(release.substr(release.find('.') + 1))}));
    *count = 1;
  });
}

OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete static_cast<Factory*>(factory);
  return nullptr;
}

}  // extern "C"
}  // namespace ocellus::provider
