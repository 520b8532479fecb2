// Built by CMakeLists.txt in this folder.
#include <algorithm>
#include <random>
#include <truewatt/truewatt.hpp>
#include <vector>

int main() {
  std::vector<unsigned> numbers(1'000'000);
  std::mt19937 random;
  for (int round = 0; round < 5; ++round) {
    const truewatt::ScopedRegion step("step");
    std::generate(numbers.begin(), numbers.end(), std::ref(random));
    const truewatt::ScopedRegion sorting("sort");
    std::sort(numbers.begin(), numbers.end());
    sorting.count("items", static_cast<double>(numbers.size()));
  }
}
