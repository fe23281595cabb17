; LLVM 22 drops the `and`, and so takes lane 1 for the upper half of the index.
define i64 @look_up(<4 x i32> %words, ptr %table, ptr %second) "target-features"="+avx2" {
  %shifted = ashr <4 x i32> %words, splat (i32 5)
  %size = call <4 x i32> @llvm.abs.v4i32(<4 x i32> %shifted, i1 true)
  %lanes = call <4 x i32> @llvm.smin.v4i32(<4 x i32> %size, <4 x i32> splat (i32 9))
  %pairs = bitcast <4 x i32> %lanes to <2 x i64>
  %pair = extractelement <2 x i64> %pairs, i64 0
  %index = and i64 %pair, 4294967295
  %address = getelementptr i64, ptr %table, i64 %index
  %entry = load i64, ptr %address
  %other = extractelement <4 x i32> %lanes, i64 1
  store i32 %other, ptr %second
  ret i64 %entry
}
