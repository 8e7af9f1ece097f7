// Calls into CUPTI, which is opened at run time so that a program that brings its own copy shares it with us.
#pragma once

#include <cupti_result.h>

#include <atomic>
#include <mutex>

#include "common/failure.h"
#include "cupti/params.h"

#define IKP_CUPTI_FUNCTION(function) IKP_FUNCTION(::ikp::cupti_library(), function)
#define IKP_CUPTI(function, ...) ::ikp::check_cupti(IKP_CUPTI_FUNCTION(function)(__VA_ARGS__), #function)

namespace ikp {

void* cupti_library();
void check_cupti(CUptiResult result, const char* call);

// Set once CUPTI has met an error that it does not recover from. Nothing may call it afterwards.
inline std::atomic<bool> cupti_shut_down{false};

// CUPTI does not say that the sampler may be read while code is being patched, so the two take turns.
std::recursive_mutex& profiler_mutex();

}  // namespace ikp
