; LLVM 22 compiles this store of one byte as `vmovss`, which writes four.
define void @store_first(<16 x i32> %wide, ptr %to) "target-features"="+avx512f,+avx512vl,+avx512bw" {
  %narrow = trunc <16 x i32> %wide to <16 x i8>
  call void @llvm.masked.store.v16i8.p0(<16 x i8> %narrow, ptr align 1 %to, <16 x i1> bitcast (i16 1 to <16 x i1>))
  ret void
}
