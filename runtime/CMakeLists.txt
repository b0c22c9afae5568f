target_sources(ocellus PRIVATE model.cpp plan_cache.cpp session.cpp verify.cpp)
target_include_directories(ocellus PUBLIC include)
