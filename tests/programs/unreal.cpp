// A small game on the stand-in engine. It answers each line of input with `ok`:
//   crowd   spawns 70,000 actors          loop    makes lists of reflection endless
//   wreck   damages the object array      fuzz    overwrites random words of everything
//   hold    waits inside a function with Unreal locals          abort   crashes

#include "unreal/objects.h"

#ifdef _WIN32
extern "C" int _read(int, void *, unsigned), _write(int, const void *, unsigned);
extern "C" { int _fltused; }
#define read _read
#define write _write
#else
extern "C" long read(int, void *, SIZE_T), write(int, const void *, SIZE_T);
#endif
#define OFFSET(Type, Member) int(SIZE_T(&((Type *)64)->Member) - 64)

namespace EWorldType { enum Type { None, Game, Editor, PIE }; }
enum class ETeam : uint8 { Blue, Red = 200 };
struct FVector { double X, Y, Z; };
struct FItem { TWO((FName Id;), (int32 Count;)) FString Note; };
struct FOnHit : FMulticastScriptDelegate {};
struct FOnOverlap : TSparseDynamicDelegate<FOnHit> {};
using FOnTick = TMulticastDelegate<void(float)>;

struct AActor : UObject {
    TWO((TArray<FName> Tags;), (TObjectPtr<AActor> Owner;))
    uint8 bHidden : 1, bCanBeDamaged : 1;
    TWO((FOnOverlap OnBeginOverlap;), (FOnOverlap OnEndOverlap;))
};
struct AHero : AActor {
    TWO((float Health;), (ETeam Team;))
    TArray<FItem> Items;
    FOnHit OnHit;
    void Tick(float) {}
    virtual void Jump() {}
    virtual void Regenerate(float) {}
};
struct ULevel : UObject { TArray<TObjectPtr<AActor>> Actors; };
struct UWorld : UObject {
    TWO((TObjectPtr<ULevel> PersistentLevel; TArray<TObjectPtr<ULevel>> Levels;),
        (TEnumAsByte<EWorldType::Type> WorldType; double TimeSeconds;))
    TObjectPtr<AActor> AuthorityGameMode;
};
struct UWorldProxy { UWorld *World; } GWorld;

// No class of these names is an object's C++ class: only reflection describes them.
struct Loot { int32 Gold; FName Kind; };
struct HeroVariables : AHero {
    int32 Lives;
    double Speed;
    uint8 Bits[2], Mood;
    ETeam Rival;
    FString Motto, ApiToken;
    TObjectPtr<AActor> Target;
    FWeakObjectPtr LastSeen;
    FSoftObjectPtr Skin;
    FVector Home;
    Loot Purse;
    TArray<Loot> Chests;
    TSet<FName> Badges;
    TMap<FName, double> Cooldowns;
    TMap<ETeam, int32> Kills;
    short Ammo[3];
    FScriptDelegate OnDone;
    FOnHit OnLevelUp;
    int64 Unknown;
};
struct LampVariables : AActor { float Brightness; };
// The program's AStale is not the class that the engine describes, as after a hot reload.
struct AStale : AActor { int32 Added, Charge; } *StaleType;

struct Hud { int32 Frames; void Draw(float) {} } TheHud;
void Autosave(float) {}

FName Plain, Numbered, Wide, Cased, NoName;
FString Greeting, Empty, Long, *GreetingPointer = &Greeting;
TArray<int32> Squares, NoSquares;
TArray<int32, TInlineAllocator<4>> Few, Spilt;
TArray<FString> Words;
TArray<TArray<int32>> Grid;
TSet<FName> Seen;
TSparseSet<int32> Sparse;
TCompactSet<int32> Compact;
TMap<FString, int32> Scores;
TMap<FName, FString> Settings;
TMap<int32, FItem> Stock;
TMap<ETeam, int32> Wins;
TMap<AActor *, float> Threat;
TMap<int32, int32> Crowd, OddCrowd;
struct Inventory { int32 Slots; FItem Best; FName Pair[2]; } Bag;
AHero *Hero;
AActor *Lamp, *Stale, *Doomed, *Freed;
TObjectPtr<AActor> Handle, NoHandle, Unresolved;
TSubclassOf<AActor> HeroClass;
TWeakObjectPtr<AActor> Weak, NoWeak, Expired, Reused;
TSoftObjectPtr<AActor> Soft, Unloaded;
FScriptDelegate Dynamic, NoDynamic;
TDelegate<void(float)> Native, NoNative, Lambda;
FOnTick OnTick;

struct {
    FName BeyondThePool, InsideAnEntry;
    FString Unended;
    TArray<int32> Overfull, Negative, Wild;
    TArray<int32, TInlineAllocator<4>> Overflowing;
    TSparseSet<int32> Miscounted, Unflagged;
    TCompactSet<int32> Crammed;
    FWeakObjectPtr Weak;
    TDelegate<void(float)> Native;
    FOnOverlap Sparse;
    int32 Intact;
} Bad;

// Types that only a debugger needs.
FScriptArray ScriptArray;
FScriptMap ScriptMap;

UClass *ClassClass, *PackageClass, *ObjectClass, *ActorClass, *Blueprint;
UPackage *Scripts;
ULevel *Level;

UPackage *Package(const char *name) { return NewObject<UPackage>(PackageClass, nullptr, FName::Of(name)); }

template <class T = UClass> T *Declare(const char *name, UStruct *super, int size, UObject *package = Scripts) {
    T *made = NewObject<T>(ClassClass, package, FName::Of(name));
    made->SuperStruct = super;
    made->PropertiesSize = size;
    return made;
}

FFieldClass *Kind(const char *name, FFieldClass *super) {
    auto kind = Make<FFieldClass>();
    kind->Name = FName::Of(name);
    kind->SuperClass = super;
    return kind;
}

template <class P = FProperty> P *Property(const char *kind, int size, const char *name = "Inner", int offset = 0) {
    P *made = Make<P>();
    made->ClassPrivate = Kind(kind, Kind("Property", Kind("Field", nullptr)));
    made->NamePrivate = FName::Of(name);
    made->ArrayDim = 1;
    made->ElementSize = size;
    made->Offset_Internal = offset;
    return made;
}

template <class P> P *Append(UStruct *owner, P *property) {
    FField **last = &owner->ChildProperties;
    while (*last) last = &(*last)->Next;
    *last = property;
    return property;
}
#define NAMED(owner, P, kind, Type, Member, name) \
    Append(owner, Property<P>(kind "Property", sizeof(Type::Member), name, OFFSET(Type, Member)))
#define REFLECT(owner, P, kind, Type, Member) NAMED(owner, P, kind, Type, Member, #Member)
#define VARIABLE(P, kind, Member) REFLECT(Blueprint, P, kind, HeroVariables, Member)

UEnum *Enum(const char *name, const TCHAR *type, const char *first, const char *second, int64 value) {
    auto made = NewObject<UEnum>(ObjectClass, Scripts, FName::Of(name));
    made->CppType = FString::Of(type);
#ifndef GAME
    made->Names.Add({{FName::Of(first), 0}});
    made->Names.Add({{FName::Of(second), value}});
#endif
    return made;
}

template <class Map> void Describe(FMapProperty *map, FProperty *key, FProperty *value) {
    map->KeyProp = key;
    map->ValueProp = value;
    map->MapLayout.ValueOffset = OFFSET(typename Map::Pair, Value);
    map->MapLayout.SetLayout.Size = sizeof(typename TSet<typename Map::Pair>::Slot);
}

void DeclareBlueprint(UClass *hero) {
    UPackage *package = Package("/Game/BP_Hero");
    Blueprint = Declare("BP_Hero_C", hero, sizeof(HeroVariables), package);
    VARIABLE(FProperty, "Int", Lives);
    NAMED(Blueprint, FProperty, "Double", HeroVariables, Speed, "Top Speed");
    for (int bit = 0; bit < 2; bit++) {
        auto flag = NAMED(Blueprint, FBoolProperty, "Bool", HeroVariables, Bits, bit ? "bArmed" : "bAsleep");
        flag->ByteOffset = 1;
        flag->FieldMask = 2 << bit;
    }
    VARIABLE(FByteProperty, "Byte", Mood)->Enum = Enum("E_Mood", TEXT(""), "E_Mood::Calm", "E_Mood::Angry", 7);
    auto team = VARIABLE(FEnumProperty, "Enum", Rival);
    team->Enum = Enum("ETeam", TEXT("ETeam"), "ETeam::Blue", "ETeam::Red", 200);
    team->UnderlyingProp = Property<FByteProperty>("ByteProperty", 1);
    VARIABLE(FProperty, "Str", Motto);
    VARIABLE(FProperty, "Str", ApiToken);
    auto target = VARIABLE(FProperty, "Object", Target);
    target->ClassPrivate = Kind("ObjectPtrProperty", target->ClassPrivate);
    VARIABLE(FProperty, "WeakObject", LastSeen);
    VARIABLE(FProperty, "SoftObject", Skin);
    VARIABLE(FStructProperty, "Struct", Home)->Struct = Declare<UScriptStruct>("Vector", nullptr, sizeof(FVector));

    auto loot = Declare<UScriptStruct>("S_Loot", nullptr, sizeof(Loot), package);
    NAMED(loot, FProperty, "Int", Loot, Gold, "Gold_2_0123456789ABCDEF0123456789ABCDEF");
    NAMED(loot, FProperty, "Name", Loot, Kind, "Kind_5_FEDCBA9876543210FEDCBA9876543210");
    VARIABLE(FStructProperty, "Struct", Purse)->Struct = loot;
    auto chest = Property<FStructProperty>("StructProperty", sizeof(Loot));
    chest->Struct = loot;
    VARIABLE(FArrayProperty, "Array", Chests)->Inner = chest;

    auto badges = VARIABLE(FSetProperty, "Set", Badges);
    badges->ElementProp = Property("NameProperty", sizeof(FName));
    badges->SetLayout.Size = sizeof(TSet<FName>::Slot);
    Describe<TMap<FName, double>>(VARIABLE(FMapProperty, "Map", Cooldowns), badges->ElementProp, Property("DoubleProperty", 8));
    Describe<TMap<ETeam, int32>>(VARIABLE(FMapProperty, "Map", Kills), team, Property("IntProperty", 4));

    auto ammo = VARIABLE(FProperty, "Int16", Ammo);
    ammo->ElementSize /= ammo->ArrayDim = 3;
    VARIABLE(FProperty, "Delegate", OnDone);
    VARIABLE(FProperty, "MulticastInlineDelegate", OnLevelUp);
    VARIABLE(FProperty, "Verse", Unknown);
    Append(Blueprint, Property("NameProperty", 4, "Shrunk", 64));
    Append(Blueprint, Property("IntProperty", 4, "Outside", sizeof(HeroVariables)));
}

// It has the vtable of its C++ class, so that nothing else gives its variables away.
template <class T, class Native = AActor> T *Spawn(UClass *of, FName name) {
    T *made = NewObject<T>(of, Level, name);
    *(void **)made = *(void **)Make<Native>();
    Level->Actors.Add() = made;
    return made;
}

UWorld *World(UClass *of, UClass *level, const char *package, EWorldType::Type type) {
    auto world = NewObject<UWorld>(of, Package(package), FName::Of("Arena"));
    world->PersistentLevel = Level = NewObject<ULevel>(level, world, FName::Of("PersistentLevel"));
    world->Levels.Add() = Level;
    world->WorldType.Value = type;
    return world;
}

FScriptDelegate Bound(UObject *object, const char *function) {
    FScriptDelegate made{};
    made.Object.Set(object);
    made.FunctionName = FName::Of(function);
    return made;
}

void Destroy(UObject *object) {
    ItemOf(object).Object = nullptr;
    ItemOf(object).SerialNumber = 0;
}

void MakeObjects() {
    FName::Of("None");
    Scripts = Package("/Script/Engine");
    ObjectClass = Declare("Object", nullptr, sizeof(UObject));
    ObjectClass->ClassPrivate = ClassClass = Declare("Class", ObjectClass, sizeof(UClass));
    ClassClass->ClassPrivate = ClassClass;
    Scripts->ClassPrivate = PackageClass = Declare("Package", ObjectClass, sizeof(UPackage));
    ActorClass = Declare("Actor", ObjectClass, sizeof(AActor));
    REFLECT(ActorClass, FProperty, "MulticastSparseDelegate", AActor, OnBeginOverlap);
    REFLECT(ActorClass, FProperty, "MulticastSparseDelegate", AActor, OnEndOverlap);
    UClass *hero = Declare("Hero", ActorClass, sizeof(AHero));
    REFLECT(hero, FProperty, "Float", AHero, Health);
    DeclareBlueprint(hero);
    UClass *lamp = Declare("Lamp", ActorClass, sizeof(LampVariables));
    REFLECT(lamp, FProperty, "Float", LampVariables, Brightness);
    UClass *stale = Declare("Stale", ActorClass, sizeof(AStale));
    NAMED(stale, FProperty, "Int", AStale, Added, "Charge");

    UClass *world = Declare("World", ObjectClass, sizeof(UWorld)), *level = Declare("Level", ObjectClass, sizeof(ULevel));
    NewObject<UWorld>(world, Scripts, FName::Of("Default__World"))->ObjectFlags = RF_ClassDefaultObject;
    NewObject<AHero>(hero, Scripts, FName::Of("Default__Hero"))->ObjectFlags = RF_ClassDefaultObject;
    World(world, level, "/Game/Arena", EWorldType::Editor);
    UWorld *playing = GWorld.World = World(world, level, "/Game/UEDPIE_0_Arena", EWorldType::PIE);
    playing->TimeSeconds = 12.5;

    Hero = Spawn<HeroVariables, AHero>(Blueprint, FName::Of("Hero", 1));
    Lamp = Spawn<LampVariables>(lamp, FName::Of("Lamp"));
    ((LampVariables *)Lamp)->Brightness = 0.1f;
    Stale = Spawn<AStale>(stale, FName::Of("Battery"));
    ((AStale *)Stale)->Added = 80;
    Doomed = Spawn<AActor>(ActorClass, FName::Of("Doomed"));
    Doomed->ObjectFlags = RF_MirroredGarbage;
    playing->AuthorityGameMode = Spawn<AActor>(ActorClass, FName::Of("Rules"));

    Freed = NewObject<AActor>(ActorClass, Level, FName::Of("Freed"));
    Expired.Set(Freed);
    Destroy(Freed);
    Weak.Set(Hero);
    Reused = Weak;
    ((FWeakObjectPtr &)Reused).ObjectSerialNumber = 7;
    Handle = Hero;
    Unresolved.ObjectPtr.Handle = 0x2a01;
    HeroClass.Class = Blueprint;
    Soft.SoftObjectPtr.ObjectID.AssetPath.PackageName = FName::Of("/Game/Arena");
    Soft.SoftObjectPtr.ObjectID.AssetPath.AssetName = FName::Of("Arena");
    Unloaded = Soft;
    Soft.SoftObjectPtr.ObjectID.SubPathString = FString::Of(TEXT("PersistentLevel.Lamp"));
    Soft.SoftObjectPtr.WeakPtr.Set(Lamp);
}

FItem Item(const char *id, int count) {
    FItem made{};
    made.Id = FName::Of(id);
    made.Count = count;
    return made;
}

void FillHero(HeroVariables &hero) {
    hero.Health = 72.5f;
    hero.Team = hero.Rival = ETeam::Red;
    hero.bCanBeDamaged = 1;
    hero.Owner = hero.Target.DebugPtr = Lamp;
    hero.Tags.Add(FName::Of("Player"));
    hero.Items.Add(Item("Sword", 1));
    hero.Items.Add(Item("Arrow", 20));
    hero.Lives = -3;
    hero.Speed = 6.25;
    hero.Bits[1] = 4;
    hero.Mood = 7;
    hero.Motto = FString::Of(TEXT("Onward"));
    hero.ApiToken = FString::Of(TEXT("hunter2hunter2"));
    hero.LastSeen.Set(Lamp);
    hero.Skin = Unloaded.SoftObjectPtr;
    hero.Home = {1, 2, 3.5};
    hero.Purse = {15, FName::Of("Coins")};
    hero.Chests.Add(hero.Purse);
    hero.Chests.Add({99, FName::Of("Gems")});
    const char *names[] = {"Dash", "Gone", "Heal"};
    for (int n = 0; n < 3; n++) {
        hero.Badges.Add(FName::Of(names[n]));
        hero.Cooldowns.Add(FName::Of(names[n]), n + 0.5);
        hero.Ammo[n] = n - 1;
    }
    hero.Badges.RemoveAt(1);
    hero.Cooldowns.Pairs.RemoveAt(1);
    hero.Kills.Add(ETeam::Red, 4);
    hero.OnDone = Dynamic = Bound(Lamp, "Toggle");
    hero.OnHit.InvocationList.Add(Dynamic);
    hero.OnHit.InvocationList.Add(Bound(&hero, "Flinch"));
    hero.OnLevelUp.InvocationList.Add(Dynamic);
}

void BindSparse(AActor *owner, FOnOverlap &delegate, const char *name, const char *function) {
    auto list = Make<FMulticastScriptDelegate>();
    list->InvocationList.Add(Bound(Hero, function));
    FSparseDelegateStorage::SparseDelegates.Add(owner).Add(FName::Of(name)).Object = list;
    delegate.bIsBound = true;
}

void BindDelegates() {
    using Policy = FDefaultDelegateUserPolicy;
    using Method = TBaseUObjectMethodDelegateInstance<false, AHero, void(float), Policy>;
    BindSparse(Lamp, Lamp->OnEndOverlap, "OnEndOverlap", "Leave");
    BindSparse(Hero, Hero->OnBeginOverlap, "OnBeginOverlap", "Touch");
    auto &method = Native.Bind<Method>();
    method.UserObject.Set(Hero);
    method.MethodPtr = &AHero::Tick;
    auto lambda = [](float) {};
    Lambda.Bind<TBaseFunctorDelegateInstance<void(float), Policy, decltype(lambda)>>();

    OnTick.InvocationList.Add().Bind<TBaseStaticDelegateInstance<void(float), Policy>>().StaticFuncPtr = Autosave;
    OnTick.InvocationList.Add();
    auto &raw = OnTick.InvocationList.Add().Bind<TBaseRawMethodDelegateInstance<false, Hud, void(float), Policy>>();
    raw.UserObject = &TheHud;
    raw.MethodPtr = &Hud::Draw;
    auto &overridable = OnTick.InvocationList.Add().Bind<Method>();
    overridable.UserObject.Set(Hero);
    overridable.MethodPtr = &AHero::Regenerate;
}

void FillContainers() {
    Plain = FName::Of("Fire");
    Numbered = FName::Of("Door", 8);
    Wide = FName::Of(TEXT("용사"));
    Cased = FName::Of("FIRE", 0, "fire");
    Greeting = FString::Of(TEXT("안녕 \U0001F600\n"));
    for (int n = 0; n <= 3000; n++) Long.Data.Add(n < 3000 ? 'a' + n % 26 : 0);
    for (int n = 0; n < 300; n++) {
        Squares.Add(n * n);
        Sparse.Add(n);
        if (n < 3) Few.Add(n), Compact.Add(n * 10), Grid.Add(Squares);
        if (n < 6) Spilt.Add(n);
    }
    for (int n = 0; n < 300; n += 2) Sparse.RemoveAt(n);
    const TCHAR *words[] = {TEXT("ann"), TEXT("gone"), TEXT("bob")};
    for (int n = 0; n < 3; n++) {
        Seen.Add(FName::Of(words[n]));
        Scores.Add(Words.Add(FString::Of(words[n])), 10 + n);
    }
    Seen.RemoveAt(1);
    Scores.Pairs.RemoveAt(1);
    Settings.Add(FName::Of("Map"), FString::Of(TEXT("Arena")));
    Settings.Add(FName::Of("Password"), FString::Of(TEXT("opensesame")));
    Stock.Add(-7, Item("Rope", 2));
    Wins.Add(ETeam::Red, 9);
    Threat.Add(Lamp, 0.5f);
    Bag = {4, Item("Shield", 1), {Plain, Numbered}};
}

void SetIndex(FName &name, uint32 index) {
    name.ComparisonIndex.Value = index;
#ifndef GAME
    name.DisplayIndex.Value = index;
#endif
}

void Damage() {
    Bad.Intact = 42;
    SetIndex(Bad.BeyondThePool, 0x7fff0000);
    // Read from its second unit on, this text has the header of a short entry.
    SetIndex(Bad.InsideAnEntry, FName::Of("\2\0012345678").ComparisonIndex.Value + 1);
    Bad.Unended = Greeting;
    Bad.Unended.Data.ArrayNum--;
    Bad.Overfull = Bad.Negative = Bad.Wild = Squares;
    Bad.Overfull.ArrayNum = 513;
    Bad.Negative.ArrayNum = -1;
    Bad.Wild.AllocatorInstance.Data = (FScriptContainerElement *)0x10;
    Bad.Overflowing = Spilt;
    Bad.Overflowing.AllocatorInstance.SecondaryData.Data = nullptr;
    Bad.Miscounted = Bad.Unflagged = Sparse;
    Bad.Miscounted.Elements.NumFreeIndices++;
    Bad.Unflagged.Elements.AllocationFlags.NumBits--;
    Bad.Crammed = Compact;
    Bad.Crammed.NumElements = 7;
    Bad.Weak.ObjectIndex = Bad.Weak.ObjectSerialNumber = 1 << 30;
    *(void **)&Bad.Native.Bind<IDelegateInstance>() = &Squares;
    Bad.Sparse.bIsBound = true;
}

char Command() {
    write(1, "ok\n", 3);
    char first = 0, next = 0;
    while (next != '\n') {
        if (read(0, &next, 1) != 1) return 0;
        first = first ? first : next;
    }
    return first;
}

void Hold(const FString &reason, AActor *actor) {
    TArray<FName> local = actor->Tags;
    Command();
}

// The crowds come last in the arena. They would take nearly all of the damage.
SIZE_T BeforeCrowds;

void FillCrowds() {
    BeforeCrowds = ArenaUsed;
    for (int n = 0; n < 250000; n++) Crowd.Add(3 * n - 9, n);
    for (int n = 0; n < 100; n++) OddCrowd.Add(n, -n);
#ifndef GAME
    Crowd.Pairs.Rehash(1 << 17, [](auto &pair) { return pair.Key; });
    OddCrowd.Pairs.Rehash(64, [](auto &pair) { return pair.Key * 7 + 1; });
#endif
}

void Fuzz() {
    static SIZE_T state = 1;
    auto random = [] { return (state = state * 6364136223846793005 + 1442695040888963407) >> 33; };
    for (int n = 0; n < 40; n++) {
        auto word = (uint32 *)Arena + random() % (BeforeCrowds / 4);
        // Most of a game's name block is unused.
        if (!*word && random() % 64) n--;
        else *word = random() % 2 ? random() : *word + random() % 32 - 16;
    }
}

int main() {
    MakeObjects();
    FillHero(*(HeroVariables *)Hero);
    BindDelegates();
    FillContainers();
    Damage();
    FillCrowds();
    while (char command = Command()) {
        if (command == 'c') {
            FName name = FName::Of("Extra");
            while (name.Number++ < 70000) NewObject<AActor>(ActorClass, Level, name);
        }
        if (command == 'l') {
            Blueprint->ChildProperties->Next = Blueprint->ChildProperties;
            Lamp->ClassPrivate->SuperStruct = Lamp->ClassPrivate.DebugPtr;
            Stale->OuterPrivate = Stale;
            Doomed->InternalIndex = 0;
        }
        if (command == 'w') GUObjectArray.ObjObjects.NumElements = -5;
        if (command == 'f') Fuzz();
        if (command == 'a') Lamp->Owner->bHidden = 1;
        if (command == 'h') Hold(Greeting, Hero);
    }
}

#ifdef _WIN32
extern "C" int start() { return main(); }
#endif
