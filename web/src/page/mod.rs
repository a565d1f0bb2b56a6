//! The page: it draws what workers answer, and decides nothing about a verdict.

mod app;
mod compare;
mod home;
mod hooks;
mod host;
mod icons;
mod link;
mod loading;
mod matrix;
mod overview;
mod session;
mod test;
mod timeline;
mod widgets;

pub fn start() {
    if let Some(root) = host::element("app") {
        yew::Renderer::<app::App>::with_root(root).render();
    }
}
