#include "common/ticker.h"

#include <pthread.h>
#include <signal.h>

namespace ikp {
namespace {

// A thread inherits its maker's mask. Ours must take none of the program's signals.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_;
};

}  // namespace

Ticker::Ticker(Clock::duration period, std::function<void()> step) {
  SignalsBlocked blocked;
  thread_ = std::thread([this, period, step = std::move(step)] {
    std::unique_lock lock(mutex_);
    while (!wake_.wait_for(lock, period, [this] { return stopping_; })) {
      lock.unlock();
      step();
      lock.lock();
    }
  });
}

Ticker::~Ticker() {
  {
    std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Background::start(Clock::duration period, std::function<void()> step) {
  std::lock_guard lock(mutex_);
  if (!stopped_) tickers_.emplace_back(period, std::move(step));
}

void Background::stop() {
  std::list<Ticker> running;  // Destroyed, and so joined, once the lock is free.
  std::lock_guard lock(mutex_);
  stopped_ = true;
  running.swap(tickers_);
}

}  // namespace ikp
