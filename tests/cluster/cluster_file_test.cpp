#include "cluster/hosts/cluster_file.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/write_file.hpp"
#include "cluster/hosts/start_command.hpp"

namespace troupe::core {
namespace {

class ClusterFileTest : public testing::Test {
 protected:
  ClusterFileTest() { std::filesystem::create_directory(folder_); }
  ~ClusterFileTest() override { std::filesystem::remove_all(folder_); }

  ClusterFile load(const std::string& text) const {
    write_file(folder_ / "c.toml", text);
    return ClusterFile::load(folder_ / "c.toml");
  }

  // Each host as "NAME ADDRESS LISTEN", or the error.
  std::string places_in(const std::string& text) const {
    try {
      std::vector<std::string> places;
      for (const ClusterFile::Host& host : load(text + "\n").hosts)
        places.push_back(fmt::format("{} {} {}", host.name, host.address,
                                     host.listen.empty() ? "all" : host.listen));
      return fmt::format("{}", fmt::join(places, ", "));
    } catch (const Error& error) {
      return error.what();
    }
  }

  const std::filesystem::path folder_ = fmt::format("{}troupe-{}", testing::TempDir(), getpid());
};

TEST_F(ClusterFileTest, HostsOverrideTheDefaults) {
  const ClusterFile cluster = load(
      "\xEF\xBB\xBFversion = 1\r\nkey = 'keys/k'\r\nlink_gbits = 2.5\r\nthreads = 8\r\n"
      "memory = '1.5 GiB'\r\ngflops = 90\r\nstart = 'podman  exec'\r\n"
      "[[hosts]]\r\nname = 'a'\r\n"
      "[[hosts]]\r\nname = 'b'\r\nthreads = 2\r\nmemory = '512m'\r\nstart = ['my start', "
      "'{host}']");
  EXPECT_EQ(cluster.key, folder_ / "keys/k");
  EXPECT_EQ(cluster.link_gbits, 2.5);
  ASSERT_EQ(cluster.hosts.size(), 2);
  EXPECT_EQ(cluster.hosts[0].threads, 8);
  EXPECT_EQ(cluster.hosts[0].memory_bytes, int64_t{1536} << 20);
  EXPECT_EQ(cluster.hosts[0].start, (Words{"podman", "exec"}));
  EXPECT_EQ(cluster.hosts[1].threads, 2);
  EXPECT_EQ(cluster.hosts[1].memory_bytes, 512 << 20);
  EXPECT_EQ(cluster.hosts[1].gflops, 90);
  EXPECT_EQ(cluster.hosts[1].start, (Words{"my start", "{host}"}));
}

TEST_F(ClusterFileTest, TheKeyBesideTheFileCountsOnceItExists) {
  const std::string text = "hosts = [{address = '127.0.0.1'}]";
  EXPECT_EQ(load(text).key, "");
  write_file(folder_ / "c.key", "");
  EXPECT_EQ(load(text).key, folder_ / "c.key");
}

TEST_F(ClusterFileTest, EachWorkerGetsAnAddressOfItsOwn) {
  const std::pair<const char*, const char*> cases[] = {
      {"hosts = ['a', 'me@b']", "a a:7070 all, me@b b:7070 all"},
      {"hosts = ['a:7071', 'a', 'a']", "a a:7071 all, a a:7070 all, a a:7072 all"},
      {"port = 9\nhosts = ['localhost']", "localhost localhost:9 localhost"},
      {"hosts = [{name = 'a', address = 'fast-a', port = 9}]", "a fast-a:9 all"},
      {"hosts = [{address = 'a:9', listen = 'b'}]", "a a:9 b"},
      {"hosts = ['fd00::1', '[::1]:9']", "fd00::1 [fd00::1]:7070 all, ::1 [::1]:9 ::1"},
  };
  for (const auto& [text, want] : cases)
    EXPECT_EQ(places_in(std::string("start = 'local'\n") + text), want);
}

TEST_F(ClusterFileTest, AMistakeIsNamedWithItsLine) {
  const std::pair<const char*, const char*> cases[] = {
      {"version = 2\nnew = 1", "line 2: version must be the number 1"},
      {"hosts = []", "it lists no hosts"},
      {"hosts = 'a,b'", "line 2: hosts must be a list"},
      {"hosts = [1]", "line 2: a host must be a text"},
      {"hosts = [a]", "line 2: Error while parsing"},
      {"\nthread = 2", "line 3: unknown key \"thread\""},
      {"[[hosts]]\nname = 'a'\nkey = 'k'", "line 4: unknown key \"key\""},
      {"[[hosts]]\nthreads = 1", "line 2: this host has no name"},
      {"threads = 0", "line 2: threads must be a whole number from 1"},
      {"threads = '2'", "line 2: threads must be"},
      {"port = 65536", "line 2: port must be"},
      {"memory = 16", "line 2: memory must be a size"},
      {"memory = '1,5G'", "line 2: memory must be a size"},
      {"memory = '16 Gbit'", "line 2: memory must be a size"},
      {"memory = '1e30T'", "line 2: memory must be a size"},
      {"gflops = nan", "line 2: gflops must be a number above 0"},
      {"[[hosts]]\nstart = []", "line 3: start must be"},
      {"[[hosts]]\nstart = 'ssh -i \"a b\"'", "line 3: start must be plain words"},
      {"hosts = ['a:1',\n'a:1']", "line 3: two workers have the address a:1"},
      {"hosts = ['a:http']", "line 2: \"a:http\" does not end in a port"},
      {"hosts = ['a:0']", "line 2: a cluster file needs a fixed port"},
      {"hosts = ['-v']", "line 2: \"-v\" is not a host name"},
      {"hosts = ['a;b']", "line 2: \"a;b\" is not a host name"},
      {"listen = 'a:1'\nhosts = ['a']", "line 3: listen takes no port"},
  };
  for (const auto& [text, want] : cases)
    EXPECT_THAT(places_in(std::string("start = 'local'\n") + text),
                testing::HasSubstr(std::string("c.toml: ") + want));
}

TEST_F(ClusterFileTest, RefusesDeepNestingOfEveryKind) {
  const auto repeated = [](std::string_view piece) {
    std::string text;
    for (int i = 0; i < 100'000; ++i) text += piece;
    return text;
  };
  const std::string key = repeated("a.") + "a";
  const std::pair<std::string, const char*> cases[] = {
      {key + " = 1", "line 1: no key or number has several dots"},
      {repeated("'a' . ") + "a = 1", "several dots"},
      {"# it's\n[" + key + "]", "line 2: no key or number has several dots"},
      {"[[" + key + "]]", "several dots"},
      {"x = {" + key + " = 1}", "several dots"},
      {R"(x = {a = "\"", b = '\', c = """"""", d = '''#'''', )" + key + " = 1}", "several dots"},
      {"x = " + repeated("["), "nested"},
      {"x = " + repeated("{a.b = "), "nested"},
      {"hosts = [10.0.0.1]", "an address needs quotes"},
      {"start = 'local' # a.b.c\ngflops = 1.5\nhosts = ['127.0.0.1', \"\"\"127.0.0.2\"\"\"]",
       "127.0.0.2:7070"},
  };
  for (const auto& [text, want] : cases)
    EXPECT_THAT(places_in(text), testing::HasSubstr(want)) << text.substr(0, 60);
}

TEST(StartCommand, RunsAShellAndNeverLetsTheHostPassForAnOption) {
  const std::pair<const char*, const char*> cases[] = {
      {"/bin/ssh -p 22", "/bin/ssh -p 22 -T -oBatchMode=yes -oServerAliveInterval=15 -- a sh"},
      {"podman exec", "podman exec --interactive -- a sh"},
      {"kubectl exec -i pod/{host} --", "kubectl exec -i pod/a -- sh"},
      {"ssh {host}.{host}", "ssh a.a sh"},
      {"srun -p fast",
       "srun -p fast --nodes=1 --ntasks=1 --overlap --cpu-bind=none --quiet --no-kill --nodelist=a "
       "/bin/sh"},
      {"rsh", "rsh a sh"},
      {"local", "sh"},
  };
  for (const auto& [start, want] : cases)
    EXPECT_EQ(shell_on(split_words(start), "a"), split_words(want));
}

}  // namespace
}  // namespace troupe::core
