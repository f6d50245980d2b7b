# A project of its own, which uses an installed Troupe.
cmake_minimum_required(VERSION 3.25)
project(Embed LANGUAGES CXX)

find_package(Troupe 0.1 REQUIRED)
add_executable(embed embed.cpp)
target_link_libraries(embed PRIVATE Troupe::troupe)
