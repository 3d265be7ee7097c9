// A stand-in for Unreal's core types: their names and nesting, and only enough code to fill them.
// It includes nothing, so that it also builds for MSVC's ABI. With GAME, the members come in
// another order, and the types are those of a packaged game of a later version.

#define BARE(...) __VA_ARGS__
#ifdef GAME
#define TWO(a, b) BARE b BARE a
#else
#define TWO(a, b) BARE a BARE b
#endif

using int32 = int;
using uint8 = unsigned char;
using uint16 = unsigned short;
using uint32 = unsigned;
using int64 = long long;
using SIZE_T = decltype(sizeof 0);
#ifdef _WIN32
using TCHAR = wchar_t;
#define TEXT(text) L##text
#else
using TCHAR = char16_t;
#define TEXT(text) u##text
#endif

extern "C" void *calloc(SIZE_T, SIZE_T);
extern "C" void *memcpy(void *, const void *, SIZE_T);
inline void *operator new(SIZE_T, void *place) { return place; }

// Everything comes from one piece of memory, so that a test can damage all of it.
inline char *Arena;
inline SIZE_T ArenaUsed;
inline void *Allocate(SIZE_T size) {
    if (!Arena) Arena = (char *)calloc(64 << 20, 1);
    void *start = Arena + ArenaUsed;
    ArenaUsed += (size + 15) & ~15ull;
    return start;
}
template <class T> T *Make() { return new (Allocate(sizeof(T))) T(); }

// Allocators

struct FScriptContainerElement {};
template <int Size, unsigned Alignment> struct TAlignedBytes { alignas(Alignment) uint8 Pad[Size]; };

template <int IndexSize> struct TSizedHeapAllocator {
    struct ForAnyElementType { FScriptContainerElement *Data; };
    template <class T> struct ForElementType : ForAnyElementType {
        T *Get() { return (T *)this->Data; }
        void Resize(int used, int room) {
            this->Data = (FScriptContainerElement *)memcpy(Allocate(room * sizeof(T)), Get(), used * sizeof(T));
        }
    };
};
template <int IndexSize> struct TSizedDefaultAllocator : TSizedHeapAllocator<IndexSize> {};
using FDefaultAllocator = TSizedDefaultAllocator<32>;

template <unsigned Count, int IndexSize, class Secondary> struct TSizedInlineAllocator {
    template <class T> struct ForElementType {
        TWO((TAlignedBytes<sizeof(T), alignof(T)> InlineData[Count];),
            (typename Secondary::template ForElementType<T> SecondaryData;))
        T *Get() { return SecondaryData.Data ? SecondaryData.Get() : (T *)InlineData; }
        void Resize(int used, int room) {
            if (room <= Count) return;
            SecondaryData.Data = (FScriptContainerElement *)memcpy(Allocate(room * sizeof(T)), Get(), used * sizeof(T));
        }
    };
};
template <unsigned Count> using TInlineAllocator = TSizedInlineAllocator<Count, 32, FDefaultAllocator>;

// Containers

template <class T, class Allocator = FDefaultAllocator> struct TArray {
    using ElementAllocatorType = typename Allocator::template ForElementType<T>;
    TWO((ElementAllocatorType AllocatorInstance;), (TWO((int32 ArrayNum;), (int32 ArrayMax;))))
    T &operator[](int index) { return AllocatorInstance.Get()[index]; }
    T &Add(const T &item = T()) {
        if (ArrayNum == ArrayMax) AllocatorInstance.Resize(ArrayNum, ArrayMax = ArrayMax ? ArrayMax * 2 : 2);
        return (*this)[ArrayNum++] = item;
    }
};

struct FString {
    TArray<TCHAR> Data;
    static FString Of(const TCHAR *text) {
        FString made{};
        do made.Data.Add(*text); while (*text++);
        return made;
    }
};

template <class Allocator = TInlineAllocator<4>> struct TBitArray {
    TWO((typename Allocator::template ForElementType<uint32> AllocatorInstance;),
        (TWO((int32 NumBits;), (int32 MaxBits;))))
    void Flip(int index) { AllocatorInstance.Get()[index / 32] ^= 1u << index % 32; }
    void Add() {
        if (NumBits == MaxBits) AllocatorInstance.Resize(NumBits / 32, (MaxBits = MaxBits ? MaxBits * 2 : 128) / 32);
        Flip(NumBits++);
    }
};

template <class T> union TSparseArrayElementOrFreeListLink {
    T ElementData;
    struct { int32 PrevFreeIndex, NextFreeIndex; };
};
#define SPARSE_MEMBERS(Array) \
    TWO((TWO((Array Data;), (TBitArray<> AllocationFlags;))), (TWO((int32 FirstFreeIndex;), (int32 NumFreeIndices;))))
template <class T> struct TSparseArray {
    using DataType = TArray<TSparseArrayElementOrFreeListLink<TAlignedBytes<sizeof(T), alignof(T)>>>;
    SPARSE_MEMBERS(DataType)
};

template <class T> struct TSetElement { T Value; TWO((int32 HashNextId;), (int32 HashIndex;)) };
#define SPARSE_SET_MEMBERS(Sparse) \
    TWO((Sparse Elements;), (TInlineAllocator<1>::ForElementType<int32> Hash; int32 HashSize;))
template <class T> struct TSparseSet {
    using Slot = TSetElement<T>;
    SPARSE_SET_MEMBERS(TSparseArray<Slot>)
    T &Add(const T &item) {
        Elements.AllocationFlags.Add();
        return ((Slot &)Elements.Data.Add()).Value = item;
    }
    template <class HashOf> void Rehash(int size, HashOf hash_of) {
        Hash.Resize(0, HashSize = size);
        for (int n = 0; n < size; n++) Hash.Get()[n] = -1;
        for (int n = 0; n < Elements.Data.ArrayNum; n++) {
            Slot &slot = (Slot &)Elements.Data[n];
            slot.HashNextId = Hash.Get()[slot.HashIndex = hash_of(slot.Value) & (size - 1)];
            Hash.Get()[slot.HashIndex] = n;
        }
    }
    void RemoveAt(int index) {
        Elements.AllocationFlags.Flip(index);
        Elements.Data[index].PrevFreeIndex = Elements.Data[index].NextFreeIndex = -1;
        Elements.NumFreeIndices++;
    }
};

struct TCompactSetBase {
    TWO((TSizedHeapAllocator<32>::ForElementType<uint8> Elements;), (TWO((int32 NumElements;), (int32 MaxElements;))))
};
template <class T> struct TCompactSet : TCompactSetBase {
    using Slot = T;
    T &Add(const T &item) {
        if (NumElements == MaxElements) Elements.Resize(NumElements * sizeof(T), (MaxElements = MaxElements * 2 + 2) * sizeof(T));
        return ((T *)Elements.Data)[NumElements++] = item;
    }
    void RemoveAt(int index) {
        for (NumElements--; index < NumElements; index++) ((T *)Elements.Data)[index] = ((T *)Elements.Data)[index + 1];
    }
};

// Reflection sees containers through types that do not know their elements.
#ifdef GAME
template <class T> struct TSet : TCompactSet<T> {};
struct FScriptArray { int32 ArrayMax, ArrayNum; TSizedHeapAllocator<32>::ForAnyElementType AllocatorInstance; };
struct FScriptSet : TCompactSetBase {};
struct FScriptSetLayout { int32 Alignment, Size; };
#else
template <class T> struct TSet : TSparseSet<T> {};
struct FScriptArray : TSizedHeapAllocator<32>::ForAnyElementType { int32 ArrayNum, ArrayMax; };
struct FScriptSparseArray { SPARSE_MEMBERS(FScriptArray) };
struct FScriptSet { SPARSE_SET_MEMBERS(FScriptSparseArray) };
struct FScriptSetLayout { int32 HashNextIdOffset, HashIndexOffset, Size; };
#endif
struct FScriptMap { FScriptSet Pairs; };
struct FScriptMapLayout { TWO((int32 ValueOffset;), (FScriptSetLayout SetLayout;)) };

template <class K, class V> struct TTupleBase { K Key; V Value; };
template <class K, class V> struct TTuple : TTupleBase<K, V> {};
template <class K, class V> struct TMapBase {
    using Pair = TTuple<K, V>;
    TSet<Pair> Pairs;
    V &Add(const K &key, const V &value = V()) { return Pairs.Add(Pair{{key, value}}).Value; }
};
template <class K, class V> struct TSortableMapBase : TMapBase<K, V> {};
template <class K, class V> struct TMap : TSortableMapBase<K, V> {};

template <class T> struct TSharedPtr { TWO((T *Object;), (void *SharedReferenceCount;)) };
template <class E> struct TEnumAsByte { uint8 Value; E Get() { return E(Value); } };

// Names

struct FNameEntryId { uint32 Value; };
#ifdef GAME
struct FNameEntryHeader { uint16 Len : 10, LowercaseProbeHash : 5, bIsWide : 1; };
#else
struct FNameEntryHeader { uint16 bIsWide : 1, Len : 15; };
#endif
struct FNameEntry {
#ifndef GAME
    FNameEntryId ComparisonId;
#endif
    FNameEntryHeader Header;
    union { char AnsiName[1024]; TCHAR WideName[1024]; };
};

#ifdef GAME
constexpr uint32 NameOffsetBits = 16;
#else
// Small blocks, so that the names take several.
constexpr uint32 NameOffsetBits = 8;
struct FNameDebugVisualizer {
    static constexpr uint32 EntryStride = alignof(FNameEntry), OffsetBits = NameOffsetBits, BlockBits = 13;
} GNameVisualizer;
#endif
uint8 *NameBlocks[1 << 13];
uint8 **GNameBlocksDebug = NameBlocks;
uint32 NextName;

template <class C> FNameEntryId Store(const C *text, const FNameEntryId *compared) {
    constexpr uint32 stride = alignof(FNameEntry), slots = 1 << NameOffsetBits;
    uint32 length = 0;
    while (text[length]) length++;
    uint32 used = (__builtin_offsetof(FNameEntry, AnsiName) + length * sizeof(C) + stride - 1) / stride;
    if (NextName % slots + used > slots) NextName += slots - NextName % slots;
    uint8 *&block = NameBlocks[NextName / slots];
    if (!block) block = (uint8 *)Allocate(slots * stride);
    auto entry = (FNameEntry *)(block + NextName % slots * stride);
    FNameEntryId id{NextName};
#ifndef GAME
    entry->ComparisonId = compared ? *compared : id;
#endif
    entry->Header.bIsWide = sizeof(C) > 1;
    entry->Header.Len = length;
    memcpy(entry->AnsiName, text, length * sizeof(C));
    NextName += used;
    return id;
}

struct FName {
    TWO((FNameEntryId ComparisonIndex;), (uint32 Number;))
#ifndef GAME
    FNameEntryId DisplayIndex;
#endif
    // An editor compares by the spelling that it saw `first`, and shows this one.
    template <class C> static FName Of(const C *text, uint32 number = 0, const C *first = nullptr) {
        FName made{};
        made.Number = number;
#ifdef GAME
        made.ComparisonIndex = Store(text, nullptr);
#else
        made.ComparisonIndex = Store(first ? first : text, nullptr);
        made.DisplayIndex = first ? Store(text, &made.ComparisonIndex) : made.ComparisonIndex;
#endif
        return made;
    }
};
