// A map and a hash table with the names and the layout that they have in Microsoft's library,
// whose headers cannot be had here. The tree is a treap, and the table never grows.
typedef decltype(sizeof 0) size_t;
extern "C" {
int printf(const char *, ...);
int fflush(void *);
int getchar();
void *calloc(size_t, size_t);
}
void *operator new(size_t size) { return calloc(1, size); }
void operator delete(void *, size_t) noexcept {}

namespace std {
template <class A, class B> struct pair { A first; B second; };
template <class T> struct less { bool operator()(T a, T b) const { return a < b; } };
template <class T> struct greater { bool operator()(T a, T b) const { return a > b; } };
template <class T> struct equal_to {};
template <class T> struct allocator {};
template <class T> struct hash {
    size_t operator()(T key) const {
        size_t sum = sizeof sum == 8 ? (size_t)14695981039346656037ull : 2166136261u;
        for (unsigned n = 0; n < sizeof key; n++)
            sum = (sum ^ ((unsigned char *)&key)[n]) * (sizeof sum == 8 ? (size_t)1099511628211ull : 16777619u);
        return sum;
    }
};
template <class T> struct _Compressed_pair { T _Myval2; };
template <class Node> struct _Val { Node *_Myhead = new Node; size_t _Mysize = 0; };

template <class T> struct _Tree_node { _Tree_node *_Left, *_Parent, *_Right; char _Color, _Isnil; T _Myval; };
template <class K, class V, class Order, class, bool> struct _Tmap_traits {};
template <class> struct _Tree;
template <class K, class V, class Order, class A> struct _Tree<_Tmap_traits<K, V, Order, A, false>> {
    using Node = _Tree_node<pair<K, V>>;
    _Compressed_pair<_Compressed_pair<_Val<Node>>> _Mypair;
    _Tree() { Node *head = _Mypair._Myval2._Myval2._Myhead; *head = {head, head, head, 1, 1}; }
    static size_t rank(Node *node) { return hash<size_t>()(hash<K>()(node->_Myval.first)); }
    static Node *with(Node *top, Node *node) {
        if (top->_Isnil) return node;
        bool is_left = Order()(node->_Myval.first, top->_Myval.first);
        Node *&side = is_left ? top->_Left : top->_Right, *child = side = with(side, node);
        if (rank(child) < rank(top)) return top;
        Node *&other = is_left ? child->_Right : child->_Left;
        side = other, other = top;
        return child;
    }
    V &operator[](K key) {
        auto &own = _Mypair._Myval2._Myval2;
        Node *head = own._Myhead, *node = new Node{head, head, head, 0, 0, {key}};
        head->_Parent = with(head->_Parent, node);
        if (!own._Mysize++ || Order()(key, head->_Left->_Myval.first)) head->_Left = node;
        return node->_Myval.second;
    }
};
template <class K, class V, class Order = less<K>>
struct map : _Tree<_Tmap_traits<K, V, Order, allocator<pair<K, V>>, false>> {};

template <class T> struct _List_node { _List_node *_Next, *_Prev; T _Myval; };
template <class K, class Hash, class Equal> struct _Uhash_compare {};
template <class K, class V, class Compare, class, bool> struct _Umap_traits {};
template <class> struct _Hash;
template <class K, class V, class H, class E, class A>
struct _Hash<_Umap_traits<K, V, _Uhash_compare<K, H, E>, A, false>> {
    using Node = _List_node<pair<K, V>>;
    struct { _Compressed_pair<_Val<Node>> _Mypair; } _List;
    struct Vector { Node **_Myfirst; };
    struct { _Compressed_pair<Vector> _Mypair; } _Vec;
    size_t _Mask = (1 << 18) - 1;
    _Hash() {
        Node *head = _List._Mypair._Myval2._Myhead;
        Node **ends = _Vec._Mypair._Myval2._Myfirst = (Node **)calloc(2 * _Mask + 2, sizeof head);
        for (size_t n = 0; n < 2 * _Mask + 2; n++) ends[n] = head;
        head->_Next = head->_Prev = head;
    }
    V &operator[](K key) {
        Node **ends = _Vec._Mypair._Myval2._Myfirst + 2 * (H()(key) & _Mask);
        Node *next = ends[0], *node = new Node{next, next->_Prev, {key}};
        ends[0] = next->_Prev = next->_Prev->_Next = node;
        if (next == _List._Mypair._Myval2._Myhead) ends[1] = node;
        _List._Mypair._Myval2._Mysize++;
        return node->_Myval.second;
    }
};
template <class K, class V, class H = hash<K>>
struct unordered_map : _Hash<_Umap_traits<K, V, _Uhash_compare<K, H, equal_to<K>>, allocator<pair<K, V>>, false>> {};
} // namespace std
