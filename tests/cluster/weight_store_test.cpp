#include "cluster/weight_store.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>
#include <thread>

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/resource.h>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "cluster/weight_pages.hpp"
#include "compute/kernel.hpp"
#include "graph/model_file.hpp"
#include "tests/support/files.hpp"
#include "tests/support/literals.hpp"

namespace troupe::core {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::ThrowsMessage;
using WeightPointer = std::shared_ptr<const Weight>;

constexpr int64_t kFloats = 40'000;
constexpr size_t kBytes = kFloats * sizeof(float);

Tensor floats_from(float first, int64_t count = kFloats) {
  Tensor tensor(kFloat32, {count});
  std::ranges::generate(tensor.mutable_elements<float>(), [&] { return first++; });
  return tensor;
}

// For operators that keep the type and shape.
WeightPointer derived_by(std::string_view operation, const std::vector<WeightPointer>& sources) {
  return std::make_shared<Weight>(
      Weight{sources[0]->type, sources[0]->shape, {}, parse_operation(operation), sources});
}

Tensor negated(const Tensor& tensor) {
  return Kernel(parse_operation("Neg")).evaluate({{Value(tensor)}})[0].tensor();
}

Tensor resolve_one(WeightStore& store, const WeightPointer& weight) {
  return store.resolve({&weight, 1})[0];
}

Bundle named(const ContentHash& hash, size_t bytes = kBytes) {
  return {{EntryKey::Kind::kContent, hash}, bytes};
}

// Null if there is no entry.
Tensor floats_of(const WeightStore::Entries& entries, size_t index = 0) {
  if (entries.empty()) return {};
  const std::span<const std::byte> bytes = entries.at(index)->bytes();
  return {kFloat32, {std::ssize(bytes) / 4}, bytes.data(), entries[index]};
}

Tensor uploaded(WeightStore& store, const Tensor& tensor) {
  WeightStore::Upload upload =
      store.begin(named(ContentHash::of(tensor.bytes()), tensor.byte_size()));
  upload.append(tensor.bytes().first(tensor.byte_size() / 3));
  upload.append(tensor.bytes().subspan(tensor.byte_size() / 3));
  return floats_of(upload.finish());
}

ContentHash upload(WeightStore& store, const Tensor& tensor) {
  return ContentHash::of(uploaded(store, tensor).bytes());
}

Tensor floats_in(const fs::path& path, size_t offset = 0) {
  const auto file = std::make_shared<ModelFile>(path);
  return file->lend(kFloat32, {2, kFloats / 2}, file->bytes().subspan(offset, kBytes))
      .reshaped({kFloats});
}

void overwrite_under_the_old_time(const fs::path& path, const Tensor& content) {
  const fs::file_time_type old_time = fs::last_write_time(path);
  std::fstream(path).write(content.data<char>(), content.byte_size());
  fs::last_write_time(path, old_time);
}

class WeightStoreTest : public testing::Test {
 protected:
  std::vector<fs::path> cached_files() const {
    std::vector<fs::path> files;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(cache_))
      if (entry.is_regular_file() && entry.path().filename() != "seed1") files.push_back(entry);
    return files;
  }

  bool is_on_disk(const ContentHash& hash) const {
    return !WeightStore(cache_).find(named(hash)).empty();
  }

  fs::path file_of(const Tensor& content) const {
    return scratch_.write("weights.data", {content.data<char>(), content.byte_size()});
  }

  const fs::path model_ = fs::path(TROUPE_TEST_DATA) / "models/bert_legacy/model.onnx";
  const ScratchFolder scratch_;
  const fs::path cache_ = scratch_.path() / "cache";
};

TEST_F(WeightStoreTest, HashesInParallelAsInOneGo) {
  WeightStore store(cache_);
  for (const int64_t count : {0, 1, 16'384, 1 << 20, (3 << 20) + 7}) {
    const Tensor tensor = floats_from(0, count);
    EXPECT_EQ(store.hash_of({tensor}), ContentHash::of(tensor.bytes())) << count;
  }
}

TEST_F(WeightStoreTest, FindsAnUploadAfterARestart) {
  for (const int64_t count : {int64_t{0}, int64_t{1}, kFloats}) {
    const Tensor tensor = floats_from(1, count);
    WeightStore first(cache_);
    EXPECT_TRUE(first.find(named(ContentHash::of(tensor.bytes()), tensor.byte_size())).empty());
    const ContentHash hash = upload(first, tensor);

    WeightStore second(cache_);
    const Tensor found = floats_of(second.find(named(hash, tensor.byte_size())));
    EXPECT_EQ(found, tensor);
    EXPECT_FALSE(found.is_exclusive());
    EXPECT_TRUE(second.find(named(hash, tensor.byte_size() + 4)).empty());
  }
}

TEST_F(WeightStoreTest, EachPartOfAWeightHasItsOwnHashWhichIsWorkedOutOnce) {
  const auto parts_of = [](const Tensor& whole) {
    const Tensor matrix = whole.reshaped({2, kFloats / 2});
    return std::vector<WeightPart>{{whole},
                                   {whole.view(0, {kFloats / 2})},
                                   {whole.view(1, {kFloats / 2})},
                                   {matrix, 1, 0, kFloats / 4},
                                   {matrix, 1, 1, kFloats / 4}};
  };
  for (const size_t bytes_hashed : {3 * kBytes, size_t{0}}) {
    WeightStore store(cache_);
    for (const WeightPart& part : parts_of(floats_in(model_, 4)))
      EXPECT_EQ(store.hash_of(part), ContentHash::of(part.tensor().bytes()));
    EXPECT_EQ(store.bytes_hashed(), bytes_hashed);
  }
}

TEST_F(WeightStoreTest, RefusesAnUploadThatIsNotWhatWasPromised) {
  const std::pair<Tensor, const char*> cases[] = {
      {floats_from(2), "arrived damaged"},
      {floats_from(1, kFloats - 1), "lacks its last 4 bytes"},
      {floats_from(1, kFloats + 1), "got 4 bytes too many"},
  };
  WeightStore store(cache_);
  const ContentHash hash = ContentHash::of(floats_from(1).bytes());
  for (const auto& sent : cases) {
    const auto send = [&] {
      WeightStore::Upload upload = store.begin(named(hash));
      upload.append(sent.first.bytes());
      upload.finish();
    };
    EXPECT_THAT(send, ThrowsMessage<Error>(HasSubstr(sent.second)));
    EXPECT_TRUE(store.find(named(hash)).empty());
    EXPECT_TRUE(cached_files().empty());
  }
  EXPECT_THAT([&] { store.begin(named(hash, SIZE_MAX)); },
              ThrowsMessage<Error>(HasSubstr("fits neither")));
}

TEST_F(WeightStoreTest, ChecksEachWeightOfABundleThatIsUploaded) {
  const std::array tensors = {floats_from(1, 101), floats_from(2, 7)};
  Bundle bundle = named(ContentHash::of(tensors[0].bytes()), tensors[0].byte_size());
  ASSERT_TRUE(bundle.add({EntryKey::Kind::kContent, ContentHash::of(tensors[1].bytes())}, 28));
  const auto send = [&](const std::vector<Tensor>& sent) {
    WeightStore store(cache_);
    WeightStore::Upload upload = store.begin(bundle);
    for (const Tensor& tensor : sent) upload.append(tensor.bytes());
    upload.finish();
  };
  const std::pair<std::vector<Tensor>, const char*> wrong[] = {
      {{floats_from(0, 101), tensors[1]}, "arrived damaged"},
      {{tensors[0], floats_from(0, 7)}, "arrived damaged"},
      {{tensors[0]}, "lacks its last 28 bytes"},
  };
  for (const auto& sent : wrong)
    EXPECT_THAT([&] { send(sent.first); }, ThrowsMessage<Error>(HasSubstr(sent.second)));
  EXPECT_TRUE(cached_files().empty());

  send({tensors[0], tensors[1]});
  EXPECT_EQ(cached_files().size(), 1);
  const WeightStore::Entries found = WeightStore(cache_).find(bundle);
  for (const size_t i : {0, 1}) EXPECT_EQ(floats_of(found, i), tensors[i]);
}

TEST_F(WeightStoreTest, GoesOnWithALargeUploadThatAnEarlierStoreLeftUnlessThatIsWrong) {
  const std::array tensors = {floats_from(1, 1'000'001), floats_from(2, 1'000'000)};
  Bundle bundle = named(ContentHash::of(tensors[0].bytes()), tensors[0].byte_size());
  bundle.add({EntryKey::Kind::kContent, ContentHash::of(tensors[1].bytes())}, 4'000'000);
  const auto interrupt_after = [&](const Tensor& second) {
    WeightStore store(cache_);
    WeightStore::Upload upload = store.begin(bundle);
    EXPECT_EQ(upload.arrived_bytes(0), 0);
    upload.append(tensors[0].bytes());
    upload.append(second.bytes().first(1000));
    EXPECT_EQ(store.begin(bundle).arrived_bytes(0), 0) << "two may not write one file";
  };
  const auto go_on = [&] {
    WeightStore store(cache_);
    WeightStore::Upload upload = store.begin(bundle);
    EXPECT_EQ(upload.arrived_bytes(1), 1000);
    upload.append(tensors[1].bytes().subspan(1000));
    return floats_of(upload.finish(), 1);
  };
  interrupt_after(tensors[0]);
  EXPECT_THAT(go_on, ThrowsMessage<Error>(HasSubstr("arrived damaged")));
  interrupt_after(tensors[1]);
  EXPECT_EQ(go_on(), tensors[1]);
  EXPECT_EQ(cached_files().size(), 1);
}

TEST_F(WeightStoreTest, ALongRunOfDerivedWeightsTakesOneFile) {
  std::vector<WeightPointer> weights(50);
  for (size_t i = 0; i < weights.size(); ++i)
    weights[i] = derived_by("Neg", {Weight::of(floats_from(i % 40, kFloats + 1))});
  for (const size_t derived : {40, 0}) {
    WeightStore store(cache_);
    const std::vector<Tensor> tensors = store.resolve(weights);
    for (size_t i = 0; i < weights.size(); ++i) {
      EXPECT_EQ(tensors[i], negated(weights[i]->sources[0]->stored));
      EXPECT_EQ(tensors[i].aligned().data(), tensors[i].data());
    }
    EXPECT_EQ(store.bytes_derived(), derived * (kBytes + 4));
    EXPECT_EQ(cached_files().size(), 1);
  }
}

TEST_F(WeightStoreTest, ASecondLoadDerivesNothing) {
  const auto load = [&](WeightStore& store) {
    return resolve_one(store, derived_by("Neg", {Weight::of(floats_in(model_, 3))}));
  };
  WeightStore first(cache_);
  const Tensor made = load(first);
  EXPECT_EQ(made, negated(floats_in(model_, 3)));
  EXPECT_NE(file_behind(made), nullptr);
  EXPECT_EQ(first.bytes_derived(), kBytes);

  WeightStore second(cache_);
  EXPECT_EQ(load(second), made);
  EXPECT_EQ(second.bytes_derived(), 0);
}

TEST_F(WeightStoreTest, SeesAFileOverwrittenInPlaceEvenUnderItsOldTime) {
  const fs::path path = file_of(floats_from(0));
  WeightStore store(cache_);
  for (int version = 0; version < 3; ++version) {
    const Tensor content = floats_from(version);
    overwrite_under_the_old_time(path, content);
    EXPECT_EQ(store.hash_of({floats_in(path)}), ContentHash::of(content.bytes()));
    ASSERT_EQ(resolve_one(store, derived_by("Neg", {Weight::of(floats_in(path))})),
              negated(content));
  }
}

TEST_F(WeightStoreTest, EqualRecipesShareOneTensorAndOthersDoNot) {
  const auto source = [](float first) { return Weight::of(floats_from(first)); };
  const std::vector<WeightPointer> weights = {
      derived_by("Sub", {source(1), source(2)}),
      derived_by("Sub", {source(1), source(2)}),
      derived_by("Sub", {source(2), source(1)}),
      derived_by("Add", {source(1), source(2)}),
      derived_by("LeakyRelu alpha=0.5", {source(-8)}),
      derived_by("LeakyRelu alpha=0.25", {source(-8)}),
      source(7),
  };
  WeightStore store(cache_);
  const std::vector<Tensor> tensors = store.resolve(weights);
  std::vector<float> firsts(tensors.size());
  std::ranges::transform(tensors, firsts.begin(), [](const Tensor& t) { return *t.data<float>(); });
  EXPECT_THAT(firsts, testing::ElementsAre(-1, -1, 1, 3, -4, -2, 7));
  EXPECT_EQ(tensors[0].data(), tensors[1].data());
  EXPECT_EQ(tensors[6].data(), weights[6]->stored.data());
  EXPECT_EQ(store.bytes_derived(), 5 * kBytes);
}

TEST_F(WeightStoreTest, StoresNeitherIntermediateNorSmallResults) {
  WeightPointer doubled = Weight::of(floats_from(1));
  for (int i = 0; i < 40; ++i) doubled = derived_by("Add", {doubled, doubled});
  const std::vector<WeightPointer> weights = {doubled,
                                              derived_by("Neg", {Weight::of(floats_from(1, 2))})};
  WeightStore store(cache_);
  const std::vector<Tensor> tensors = store.resolve(weights);
  EXPECT_EQ(*tensors[0].data<float>(), 0x1p40F);
  EXPECT_EQ(show(tensors[1]), "f32[2]{-1,-2}");
  EXPECT_EQ(cached_files().size(), 1);
}

TEST_F(WeightStoreTest, RefusesARecipeThatGivesAnotherShape) {
  Weight weight = *derived_by("Neg", {Weight::of(floats_from(1))});
  weight.shape = {2, kFloats};
  WeightStore store(cache_);
  EXPECT_THAT(
      [&] { resolve_one(store, std::make_shared<Weight>(weight)); },
      ThrowsMessage<Error>(HasSubstr("gives float32[40000] for a weight that is declared")));
}

TEST_F(WeightStoreTest, MakesDamagedFilesAgain) {
  const WeightPointer weight = derived_by("Neg", {Weight::of(floats_in(model_))});
  const auto load_afresh = [&] {
    WeightStore store(cache_);
    EXPECT_EQ(resolve_one(store, weight), negated(weight->sources[0]->stored));
    EXPECT_EQ(store.bytes_derived(), kBytes);
  };
  load_afresh();
  for (const bool refilled_with_zeros : {true, false}) {
    for (const fs::path& file : cached_files()) {
      const size_t size = fs::file_size(file);
      fs::resize_file(file, size / 4);
      if (refilled_with_zeros) fs::resize_file(file, size);
    }
    load_afresh();
  }
}

TEST_F(WeightStoreTest, ForgetsEntriesThatWereWrittenTo) {
  const WeightPointer weight = derived_by("Neg", {Weight::of(floats_from(1))});
  WeightStore first(cache_);
  resolve_one(first, weight);
  const ContentHash hash = upload(first, floats_from(2));
  ASSERT_TRUE(is_on_disk(hash));
  ASSERT_EQ(cached_files().size(), 2);
  for (const fs::path& file : cached_files()) overwrite_under_the_old_time(file, floats_from(9, 1));

  EXPECT_FALSE(is_on_disk(hash));
  for (const size_t bytes_derived : {kBytes, size_t{0}}) {
    WeightStore later(cache_);
    EXPECT_EQ(resolve_one(later, weight), negated(floats_from(1)));
    EXPECT_EQ(later.bytes_derived(), bytes_derived);
  }
}

TEST_F(WeightStoreTest, GivesAPinnedWeightAsItWasOrNamesTheFile) {
  for (const bool truncates : {false, true}) {
    fs::remove_all(cache_);
    const fs::path path = file_of(floats_from(1));
    const Tensor mapped = floats_in(path);
    const WeightPointer weight = Weight::of(mapped);
    WeightStore store(cache_);
    const Tensor resolved = resolve_one(store, weight);
    if (truncates)
      fs::resize_file(path, 0);
    else
      overwrite_under_the_old_time(path, floats_from(2));

    EXPECT_EQ(resolved, floats_from(1));
    WeightStore later(cache_);
    EXPECT_EQ(resolve_one(later, weight), floats_from(1));
    WeightStore elsewhere(cache_ / "other");
    const std::function<void()> reads[] = {
        [&] { resolve_one(store, derived_by("Neg", {weight})); },
        [&] { resolve_one(store, Weight::of(mapped.view(1, {10}))); },
        [&] { resolve_one(elsewhere, weight); },
        [&] { store.hash_of({mapped}); },
        [&] { chunk_of({mapped}, 0, 100); },
        [&] { WeightPart{mapped.reshaped({2, kFloats / 2}), 1, 0, 1}.tensor(); },
    };
    for (const auto& read : reads)
      EXPECT_THAT(read, ThrowsMessage<Error>(HasSubstr("weights.data has changed")));
    EXPECT_EQ(cached_files().size(), 1);
  }
}

TEST_F(WeightStoreTest, RefusesAFileThatWasWrittenBeforeItsWeightsWerePinned) {
  const fs::path path = file_of(floats_from(1));
  const WeightPointer weight = Weight::of(floats_in(path));
  fs::resize_file(path, kBytes + 1);
  WeightStore store(cache_);
  EXPECT_THAT([&] { resolve_one(store, weight); },
              ThrowsMessage<Error>(HasSubstr("weights.data has changed")));
}

TEST_F(WeightStoreTest, AWeightInUseOutlastsWhatIsDoneToItsEntry) {
  const std::function<void(const fs::path&)> harms[] = {
      [](const fs::path& file) { overwrite_under_the_old_time(file, floats_from(7)); },
      [](const fs::path& file) { fs::resize_file(file, 0); },
      [](const fs::path& file) { fs::remove(file); },
  };
  for (const auto& harm : harms) {
    WeightStore first(cache_);
    WeightStore second(cache_);
    const Tensor written = uploaded(first, floats_from(1));
    const ContentHash hash = ContentHash::of(written.bytes());
    const Tensor opened = floats_of(second.find(named(hash)));
    harm(cached_files().at(0));
    EXPECT_EQ(written, floats_from(1));
    EXPECT_EQ(opened, floats_from(1));
    EXPECT_FALSE(is_on_disk(hash));
  }
}

TEST_F(WeightStoreTest, CopiesAnEntryThatIsOpenForWritingToMemoryOrToDisk) {
  const int64_t usual_limit = memory_limit();
  const Tensor content = floats_from(1);
  for (const int64_t limit : {usual_limit, live_bytes()}) {
    ContentHash hash;
    {
      WeightStore earlier(cache_);
      hash = upload(earlier, content);
    }
    const Descriptor writer(open(cached_files().at(0).c_str(), O_WRONLY));
    WeightStore store(cache_);
    set_memory_limit(limit);
    const Tensor found = floats_of(store.find(named(hash)));
    set_memory_limit(usual_limit);
    ASSERT_EQ(ftruncate(writer.get(), 0), 0);
    ASSERT_EQ(found, content);
    EXPECT_EQ(file_behind(found) == nullptr, limit == usual_limit);
  }
}

TEST_F(WeightStoreTest, HoldsAWeightThatIsTooLargeForBothTheCacheAndMemory) {
  const fs::path path = file_of(floats_from(1));
  const WeightPointer weight = Weight::of(floats_in(path));
  WeightStore store(cache_, kBytes / 2);
  const int64_t usual_limit = memory_limit();
  set_memory_limit(live_bytes() + kBytes / 2);
  const Tensor resolved = resolve_one(store, weight);
  set_memory_limit(usual_limit);
  overwrite_under_the_old_time(path, floats_from(2));
  EXPECT_EQ(resolved, floats_from(1));
  EXPECT_TRUE(cached_files().empty());
}

TEST_F(WeightStoreTest, EvictsTheFilesOfAnOlderFormat) {
  for (const char* name : {"a.weight1", "b.derived1", "c.hashes1"}) {
    const fs::path old =
        scratch_.write(fs::path("cache/troupe-weights") / name, std::string(kBytes, 'x'));
    const std::array<timespec, 2> long_ago = {};
    utimensat(AT_FDCWD, old.c_str(), long_ago.data(), 0);
  }
  WeightStore store(cache_, kBytes * 3 / 2);
  EXPECT_TRUE(is_on_disk(upload(store, floats_from(1))));
  EXPECT_EQ(cached_files().size(), 1);
}

TEST_F(WeightStoreTest, EvictsTheLeastRecentlyUsed) {
  WeightStore store(cache_, kBytes * 7 / 2);
  std::vector<ContentHash> hashes;
  Tensor held;
  for (const float first : {0, 1, 2}) {
    const Tensor tensor = uploaded(store, floats_from(first));
    hashes.push_back(ContentHash::of(tensor.bytes()));
    if (first == 1) held = tensor;
  }
  EXPECT_TRUE(is_on_disk(hashes[0]));
  hashes.push_back(upload(store, floats_from(3)));
  std::vector<bool> kept(hashes.size());
  for (size_t i = 0; i < hashes.size(); ++i) kept[i] = is_on_disk(hashes[i]);
  EXPECT_THAT(kept, testing::ElementsAre(true, false, true, true));
  EXPECT_EQ(floats_of(store.find(named(hashes[1]))), floats_from(1));
}

TEST_F(WeightStoreTest, EvictsWhatHasBeenDerivedFromFirst) {
  WeightStore store(cache_, kBytes * 5 / 2);
  const ContentHash older = upload(store, floats_from(0));
  const Tensor source = uploaded(store, floats_from(1));
  resolve_one(store, derived_by("Neg", {Weight::of(source)}));
  EXPECT_TRUE(is_on_disk(older));
  EXPECT_FALSE(is_on_disk(ContentHash::of(source.bytes())));
}

TEST_F(WeightStoreTest, WorksInMemoryWhereTheDiskCannotBeUsed) {
  std::ofstream(scratch_.path() / "file").close();
  const std::pair<fs::path, uint64_t> cases[] = {
      {scratch_.path() / "file/cache", kDefaultCacheBytes},
      {"", kDefaultCacheBytes},
      {cache_, 0},
  };
  for (const auto& [folder, most_bytes] : cases) {
    WeightStore store(folder, most_bytes);
    const int64_t baseline = live_bytes();
    {
      const Tensor found = uploaded(store, floats_from(1));
      const WeightPointer weight = derived_by("Neg", {Weight::of(found)});
      const Tensor result = resolve_one(store, weight);
      EXPECT_EQ(result, negated(floats_from(1)));
      EXPECT_EQ(resolve_one(store, weight).data(), result.data());
    }
    EXPECT_EQ(live_bytes(), baseline) << folder;
  }
  EXPECT_FALSE(fs::exists(cache_));
}

TEST_F(WeightStoreTest, AnUploadSurvivesADiskThatFillsUp) {
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  for (const size_t room : {size_t{10}, kBytes / 2, kBytes}) {
    WeightStore store(cache_);
    const rlimit small{room, before.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
    const Tensor arrived = uploaded(store, floats_from(1));
    setrlimit(RLIMIT_FSIZE, &before);
    EXPECT_EQ(arrived, floats_from(1)) << room;
    EXPECT_TRUE(cached_files().empty());
  }
  std::signal(SIGXFSZ, handler);
}

TEST_F(WeightStoreTest, StoresThatShareASmallFolderAllGetRightAnswers) {
  std::array<std::jthread, 4> users;
  for (std::jthread& user : users)
    user = std::jthread([&] {
      for (int i = 0; i < 50; ++i) {
        WeightStore store(cache_, 3 * kBytes);
        const Tensor source = floats_from(i % 5);
        EXPECT_EQ(resolve_one(store, derived_by("Neg", {Weight::of(source)})), negated(source));
      }
    });
}

}  // namespace
}  // namespace troupe::core
