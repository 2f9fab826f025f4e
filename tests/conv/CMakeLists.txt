tilewright_test(conv c_api_test.cpp cases_test.cpp errors_test.cpp properties_test.cpp)

add_executable(falcon_layers ${PROJECT_SOURCE_DIR}/examples/falcon_layers.c)
target_link_libraries(falcon_layers PRIVATE tilewright::tilewright)
add_test(NAME falcon_layers COMMAND falcon_layers)
