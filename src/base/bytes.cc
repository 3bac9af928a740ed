#include "base/bytes.h"

#include "base/platform/mapped_file.h"

namespace hone {

Bytes::Bytes(const std::shared_ptr<const MappedFile>& file)
    : owner_(file), view_(file->bytes()), mapping_(file.get()) {}

void Bytes::check_unchanged() const {
  if (mapping_ != nullptr) mapping_->check_unchanged();
}

void Bytes::release_pages() const {
  if (mapping_ != nullptr) release_file_pages(view_);
}

}  // namespace hone
