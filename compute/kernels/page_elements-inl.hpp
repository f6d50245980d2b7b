// Vectors of a page's elements. Highway includes this once for each SIMD target.
#if defined(TROUPE_PAGE_ELEMENTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TROUPE_PAGE_ELEMENTS_INL
#undef TROUPE_PAGE_ELEMENTS_INL
#else
#define TROUPE_PAGE_ELEMENTS_INL
#endif

#include <type_traits>

#include "compute/kernels/page_format.hpp"
#include "compute/kernels/simd_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE::paged {

using Tag = hn::CappedTag<float, kPageTokens>;
using Vector = hn::Vec<Tag>;

inline constexpr int kLanes = hn::MaxLanes(Tag());

template <class Element>
HWY_INLINE Vector load_widened(const Element* from) {
  const auto elements = hn::LoadU(hn::Rebind<Element, Tag>(), from);
  if constexpr (std::is_same_v<Element, float>)
    return elements;
  else if constexpr (std::is_same_v<Element, int8_t>)
    return hn::ConvertTo(Tag(), hn::PromoteTo(hn::RebindToSigned<Tag>(), elements));
  else
    return hn::PromoteTo(Tag(), elements);
}

template <class Element>
HWY_INLINE void store_narrowed(Vector numbers, Element* to) {
  const hn::Rebind<Element, Tag> narrow;
  if constexpr (std::is_same_v<Element, float>)
    hn::StoreU(numbers, narrow, to);
  else if constexpr (std::is_same_v<Element, int8_t>)
    hn::StoreU(hn::DemoteTo(narrow, hn::NearestInt(numbers)), narrow, to);
  else
    hn::StoreU(hn::DemoteTo(narrow, numbers), narrow, to);
}

template <class Body>
HWY_INLINE void with_element(ElementType type, const Body& body) {
  if (type == kFloat32) return body(float{});
  if (type == kInt8) return body(int8_t{});
  body(hwy::float16_t{});
}

}  // namespace troupe::core::HWY_NAMESPACE::paged
HWY_AFTER_NAMESPACE();

#endif
