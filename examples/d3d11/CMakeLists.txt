cmake_minimum_required(VERSION 3.18)
project(yard CXX)

set(COOKED "" CACHE PATH "The output of: assetkiln build sample_assets --profile d3d11")
set(SDK "${CMAKE_CURRENT_SOURCE_DIR}/../../pipeline/assetkiln/mesh/kmesh/include"
    CACHE PATH "The folder that `assetkiln sdk` wrote")

add_executable(yard main.cpp)
target_compile_features(yard PRIVATE cxx_std_17)
target_compile_definitions(yard PRIVATE NOMINMAX UNICODE)
target_include_directories(yard PRIVATE "${SDK}" "${COOKED}/frames")
target_link_libraries(yard PRIVATE d3d11 dxgi)
if(MINGW)
    target_link_options(yard PRIVATE -municode -static)
endif()
