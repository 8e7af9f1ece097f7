// Templates that are named as ATen's and CUTLASS's are. Only their symbols are of use, so g++ compiles this.
namespace c10 { struct BFloat16 {}; struct Half {}; }
namespace std { template <class T, unsigned long N> struct array {}; }

namespace at {
struct TensorIteratorBase {};
namespace native {
template <class A, class B, class R, class F> struct BinaryFunctor {};
namespace binary_internal { template <class T> struct MulFunctor {}; template <class T> struct DivFunctor {}; }
template <int Threads, int Items, class F> __attribute__((noinline)) void elementwise_kernel(int, F) {}
template <int Width, class F, class A> __attribute__((noinline)) void vectorized_elementwise_kernel(int, F, A) {}

template <class F> bool gpu_kernel_impl_nocast(TensorIteratorBase&, const F& f) {
  elementwise_kernel<128, 4>(0, [](int) {});
  vectorized_elementwise_kernel<4>(0, f, std::array<char*, 3>());
  return true;
}

namespace {
template <class T> void arithmetic(TensorIteratorBase& iterator) {
  gpu_kernel_impl_nocast(iterator, BinaryFunctor<T, T, T, binary_internal::MulFunctor<float>>());
  gpu_kernel_impl_nocast(iterator, BinaryFunctor<T, T, T, binary_internal::DivFunctor<float>>());
}
}  // namespace

inline void sigmoid_kernel_cuda(TensorIteratorBase& iterator) {
  [&] { gpu_kernel_impl_nocast(iterator, [](c10::Half) {}); }();
  [&] { gpu_kernel_impl_nocast(iterator, [](float) {}); }();
}

void all(TensorIteratorBase& iterator) {
  arithmetic<c10::BFloat16>(iterator);
  arithmetic<c10::Half>(iterator);
  sigmoid_kernel_cuda(iterator);
}
}  // namespace native
}  // namespace at

namespace cute { template <int N> struct C {}; template <class... T> struct tuple {}; }

namespace cutlass {
struct half_t {};
template <int... N> using Shape = cute::tuple<cute::C<N>...>;
namespace gemm {
struct KernelTmaWarpSpecializedPingpong {};
template <int Stages, class Cluster, class Schedule> struct MainloopSm90TmaGmmaWarpSpecialized {};
namespace collective { template <class... T> struct CollectiveMma {}; }
namespace kernel { template <class... T> struct GemmUniversal {}; }

template <int N, int Stages>
using Gemm = kernel::GemmUniversal<
    cute::tuple<int, int, int>,
    collective::CollectiveMma<
        MainloopSm90TmaGmmaWarpSpecialized<Stages, Shape<2, 1, 1>, KernelTmaWarpSpecializedPingpong>,
        Shape<128, N, 64>, half_t, cute::tuple<long, cute::C<1>, long>>>;
}  // namespace gemm

template <class Kernel> void device_kernel() {}
template void device_kernel<gemm::Gemm<128, 4>>();
template void device_kernel<gemm::Gemm<128, 5>>();
template void device_kernel<gemm::Gemm<256, 4>>();
}  // namespace cutlass
